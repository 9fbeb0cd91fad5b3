import json

import pytest

from ctxlab.core.errors import SpecError
from ctxlab.detector import ContextDecayDetector
from ctxlab.pruner import Pruner
from tests.support.calls import ask, client_for, recorded, run, said, start, tool_round
from tests.support.provider_server import Reply

pytestmark = pytest.mark.model

APIS = ("anthropic", "chat", "responses", "gemini")


def tool_loop(server, detector, api):
    history = [said(api, "Check four shelves.")]
    for shelf in "ABCD":
        server.say(Reply(tool=("look", {"shelf": shelf})))
        history += tool_round(api, start(detector, api, "create", False, history), f"shelf-{shelf} " + "full " * 200)
    return history


@pytest.mark.parametrize("spec", ["mask:keep=1,step=1", "window:budget=450"])
@pytest.mark.parametrize("api", APIS)
def test_the_request_is_pruned_and_the_journal_keeps_it_whole(server, path, caplog, api, spec):
    detector = ContextDecayDetector(client_for(server, api, False), path, prune=spec)
    history = tool_loop(server, detector, api)
    before = repr(history)
    start(detector, api, "create", False, history)

    sent = json.dumps(server.requests[-1])
    assert "shelf-A full full" not in sent and "shelf-D full full" in sent
    assert "Check four shelves." in sent and "You help with bicycles." in sent
    assert repr(history) == before
    (session,) = recorded(path)
    assert "shelf-A full" in session.messages[3].results[0].text
    audit = session.meta["audits"][session.messages[-1].id]
    assert audit["tokens_after"] == detector.last_audit.tokens_after < audit["tokens_before"]
    assert [(e["index"], e["reason"]) for e in audit["edits"]] == [
        (e.index, e.reason) for e in detector.last_audit.edits
    ]
    assert not [record for record in caplog.records if record.name == "ctxlab.detector"]


def test_a_pruned_gemini_request_keeps_its_signatures_and_pairs(server, path):
    detector = ContextDecayDetector(client_for(server, "gemini", False), path, prune="mask:keep=1,step=1")
    start(detector, "gemini", "create", False, tool_loop(server, detector, "gemini"))
    contents = server.requests[-1]["contents"]
    assert [content["role"] for content in contents] == ["user", *["model", "user"] * 4]
    assert {content["parts"][0]["thoughtSignature"] for content in contents[1::2]} == {"c2ln_-8="}
    assert {content["parts"][0]["functionResponse"]["name"] for content in contents[2::2]} == {"look"}


@pytest.mark.parametrize("form", ["create", "stream", "manager"])
def test_async_and_streamed_requests_are_pruned_too(server, path, form):
    history = tool_loop(server, server.anthropic(), "anthropic")
    detector = ContextDecayDetector(server.anthropic(asynchronous=True), path, prune=Pruner("mask:keep=1,step=1"))
    run(detector, "anthropic", form, True, history)
    assert "shelf-A full full" not in json.dumps(server.requests[-1])


def test_history_held_by_openai_cannot_be_pruned_and_the_log_says_so(server, path, caplog):
    detector = ContextDecayDetector(server.openai(), path, prune="window:budget=100")
    first = detector.responses.create(model="gpt-4o", input="Hello")
    detector.responses.create(model="gpt-4o", input="Again", previous_response_id=first.id)
    assert (server.requests[-1]["input"], detector.last_audit) == ("Again", None)
    assert "The provider holds the earlier messages" in caplog.text


def test_an_edit_that_lasts_is_journalled_once(server, path):
    detector, history = ContextDecayDetector(server.anthropic(), path, prune="window:budget=100"), []
    for turn in range(40):
        ask(detector, history, f"Question {turn} " + "and more " * 10)
    lines = path.with_name("app.decay.jsonl").read_text().splitlines()
    assert len(detector.last_audit.edits) > 60
    assert sum(len(json.loads(line).get("edits", [])) for line in lines) < 200


def test_a_wrong_spec_is_raised_at_once(server, path):
    with pytest.raises(SpecError, match="nonsense"):
        ContextDecayDetector(server.anthropic(), path, prune="nonsense")
