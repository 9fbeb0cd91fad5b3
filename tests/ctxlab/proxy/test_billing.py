"""A call through the proxy is in its journal and in the agent's own log."""

import json

import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.billing.reconcile import ledgers_of
from ctxlab.core.billing.report import cost_report
from tests.support.chats import with_replies
from tests.support.provider_server import ProviderServer, Reply
from tests.support.proxy import PATHS, proxying, sessions_in


@pytest.mark.parametrize("without_ids", ["neither", "log", "journal"])
def test_it_is_billed_once(tmp_path, without_ids):
    history, lines = [], []
    with ProviderServer() as server, proxying(f"http://127.0.0.1:{server.server_port}", folder=tmp_path / "j") as proxy:
        server.say(Reply("Nine."), Reply("Ten."))
        for question in ("Count the jars.", "And now?"):
            history.append({"role": "user", "content": question})
            reply = (
                proxy.anthropic().messages.create(model="claude-haiku-4-5", max_tokens=9, messages=history).to_dict()
            )
            lines += [history[-1], {**reply, "id": None} if without_ids == "log" else reply]
            history.append({"role": "assistant", "content": reply["content"]})
    common = {"sessionId": "s", "cwd": "/code/shop", "timestamp": "2026-03-01T12:00:00Z"}
    records = [{"type": one["role"], "uuid": f"u{n}", "message": one, **common} for n, one in enumerate(lines)]
    (log := tmp_path / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    journals = sessions_in(tmp_path / "j")
    if without_ids == "journal":  # as the first release stored it
        usages = [replace(reply.usage, id=None) for reply in journals[0].messages if reply.is_reply]
        journals = [with_replies(journals[0], usage=usages.__getitem__)]
    alone, both = (cost_report(ledgers_of(some, Pricing())) for some in (journals, [*ctxlab.load(log), *journals]))
    assert (both.total.turns, both.total.usd) == (2, alone.total.usd)
    assert "2 turns" in next(str(note) for note in both.notes if note.kind == "copied")


def answering(status, body):
    return lambda handler: handler.send(status, "application/json", json.dumps(body))


@pytest.mark.parametrize("content", ["", None])
def test_an_empty_reply_is_billed_and_a_failed_call_is_reported(provider, folder, http, content):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}
    empty = {"model": "gpt-4o", "choices": [choice], "usage": {"prompt_tokens": 3000, "completion_tokens": 0}}
    provider.acts.extend([answering(500, {"error": {"message": "Down."}}), answering(200, empty)])
    failures, request = [], {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}
    with proxying(provider.url, "distill", folder, on_failure=failures.append) as proxy:
        statuses = [http.post(proxy.url + PATHS["chat"], json=request).status_code for _ in range(2)]
    assert (statuses, failures) == ([500, 200], [500])
    report = cost_report(ledgers_of(sessions_in(folder), Pricing()))
    assert report.sentence.startswith("1 session cost $0.0075 as recorded")
    assert [spend.name for spend in report.by_model] == ["gpt-4o"]
    assert "no model" not in [note.kind for note in report.notes]
