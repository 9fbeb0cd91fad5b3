import subprocess
import sys
from copy import deepcopy

import pytest

import ctxlab
from ctxlab import pruner as pruner_module
from ctxlab.core.providers.base import ModelResponse
from ctxlab.core.providers.openai_chat import ENDPOINT as CHAT
from ctxlab.live.calls import Capture
from ctxlab.live.conversations import LEAST_TOKENS
from ctxlab.live.pruning import LivePruner
from ctxlab.storage.journal import Journal
from tests.support.chats import bulk, call, result, system, user

SPEC = "mask:keep=1"


@pytest.fixture
def rebuilds(monkeypatch):
    made, real = [], pruner_module.Context
    monkeypatch.setattr(pruner_module, "Context", lambda *args, **options: made.append(1) or real(*args, **options))
    return made


def one_round(capture, history):
    """Returns the request as the app made it, and as it was sent."""
    asked = deepcopy(history)
    sent, finish = capture.begin(CHAT, {"model": "gpt-4o", "messages": history})
    id = f"c{len(history)}"
    finish(ModelResponse(call(id), "gpt-4o", None))
    messages = list(sent["messages"])
    history += [call(id), result(id, bulk(len(history)))]
    return asked, messages


@pytest.mark.parametrize("prune", [SPEC, ctxlab.Pruner(SPEC)], ids=["spec", "pruner"])
def test_interleaved_conversations_each_keep_a_pruner_and_get_a_session(prune, tmp_path, rebuilds):
    capture = Capture(Journal(tmp_path / "calls.jsonl").record, LivePruner(prune))
    histories = [[system(), user(f"Task {number}.")] for number in range(3)]
    requests = [one_round(capture, history) for _ in range(5) for history in histories]
    assert len(rebuilds) == 3
    assert all(sent == ctxlab.Pruner(SPEC)(asked).messages for asked, sent in requests)
    assert requests[-1][0] != requests[-1][1]
    sessions = ctxlab.load(tmp_path / "calls.jsonl")
    assert [(session.title, len(session.turns)) for session in sessions] == [(f"Task {n}.", 5) for n in range(3)]
    assert not list(tmp_path.glob("*.decay"))


def test_only_the_newest_conversations_keep_theirs(rebuilds, monkeypatch):
    monkeypatch.setattr("ctxlab.live.conversations.MAX_TOKENS_HELD", 2 * LEAST_TOKENS)
    capture = Capture(lambda call: None, LivePruner(SPEC))
    histories = [[user(f"Task {number}.")] for number in range(5)]
    for history in [*histories, histories[-1], histories[0]]:
        one_round(capture, history)
    assert len(rebuilds) == 6


def test_a_failure_to_record_does_not_reach_the_app(tmp_path, caplog):
    (tmp_path / "calls.jsonl").mkdir()
    asked, sent = one_round(Capture(Journal(tmp_path / "calls.jsonl").record), [user("Go.")])
    assert sent == asked
    assert "could not record a call" in caplog.text


def test_it_loads_no_model_library():
    code = (
        "import sys, ctxlab.live.calls as calls; calls.LivePruner('distill');"
        "print(*{'numpy', 'torch', 'sqlalchemy', 'ctxlab.detector'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
