"""Against the usage that real logs recorded."""

from statistics import median

import pytest
from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.billing.reconcile import ledgers_of
from ctxlab.core.billing.report import cost_report
from ctxlab.core.billing.sizes import Sizes
from ctxlab.core.replay.run import Replayer
from ctxlab.core.strategies.spec import parse_spec
from tests.support.recorded_bills import input_usd
from tests.support.shared import DATA, needs_data

pytestmark = needs_data

LARGE = 1000  # tokens
TRIED = 4  # results of each session


@pytest.fixture(scope="module")
def logs():
    folders = [DATA / root / agent for root in ("corpus", "transcripts") for agent in ("claude-code", "codex", "pi")]
    return {path: list(formats.read(path)) for folder in folders for path in sorted(folder.rglob("*.jsonl*"))}


def test_a_strategy_that_edits_nothing_costs_what_was_recorded(logs):
    close = {}
    for path, sessions in logs.items():
        if billed := input_usd(path):
            replayed = sum(Replayer(one).run(parse_spec("none")).summary.cost_usd for one in sessions if one.turns)
            close[path.name] = replayed == pytest.approx(billed, rel=0.02)
    assert len(close) > 50
    assert sum(close.values()) >= 0.95 * len(close), [name for name, within in close.items() if not within]


def large_results(session):
    """Each lone result between two replies, with how far the prompt grew beyond the first reply's own output."""
    for turn, (first, second) in enumerate(zip(session.turns, session.turns[1:], strict=False), 1):
        before, result, after = session.messages[first], session.messages[first + 1], session.messages[second]
        if second == first + 2 and result.author == "tool" and before.usage and after.usage:
            grown = after.usage.prompt - before.usage.prompt - before.usage.output
            if before.usage.prompt and grown >= LARGE:
                yield turn, second, grown


def test_with_a_turns_own_usage_hidden_a_large_result_is_sized_near_the_recorded_growth(logs):
    errors = []
    for session in (session for sessions in logs.values() for session in sessions):
        for turn, index, grown in list(large_results(session))[:TRIED]:
            messages = list(session.messages)
            messages[index] = replace(messages[index], usage=None)
            size = Sizes(replace(session, messages=tuple(messages))).of(messages[index - 1], turn)
            errors.append(abs(size / grown - 1))
    assert len(errors) > 100
    assert median(errors) <= 0.10


def test_subagent_calls_that_only_progress_lines_hold_are_on_the_bill(logs):
    (sessions,) = [sessions for path, sessions in logs.items() if path.name.startswith("2026-02-a81a0617")]
    assert cost_report(ledgers_of(sessions, Pricing())).total.usd == pytest.approx(3.12 + 2.22, abs=0.02)
