"""On real agent sessions, no strategy gives a request that its provider would refuse."""

import pytest

import ctxlab
from ctxlab.core.pruning.outcome import session_context
from ctxlab.core.pruning.strategy import Services
from ctxlab.core.pruning.validity import FaultWatch
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.turns import steps
from tests.support.chats import Summariser
from tests.support.shared import DATA, needs_data

SPECS = ["distill", "mask", "window", "apoptosis", "dedupe", "truncate", "relevance", "summarize"]
FILES = sorted((DATA / "corpus").rglob("*.zst"))


def unpaired(messages):
    """The calls and results that lack each other, found without the engine's own rules."""
    waiting, found = [], []
    for message in messages:
        for result in message.results:
            waiting.remove(result.call_id) if result.call_id in waiting else found.append(result.call_id)
        if message.role != "tool":
            found, waiting = found + waiting, [call.id for call in message.calls]
    return found + waiting


@needs_data
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name[:20])
def test_no_strategy_gives_an_invalid_turn(path):
    for session in ctxlab.load(path):
        for spec in SPECS:
            for step in steps(session):
                if step.restart:
                    context = session_context(session, parse_spec(spec), Services(llm=Summariser()), (), False)
                    watch = FaultWatch(context.request)
                watch.update(context.advance(step.added))
                assert watch.faults == [], (spec, step.reply)
                assert unpaired(context.request.messages) == [], (spec, step.reply)
