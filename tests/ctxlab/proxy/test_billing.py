"""A call through the proxy is in its journal and in the agent's own log."""

import json

import pytest

import ctxlab
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.billing.reconcile import ledgers_of
from ctxlab.core.billing.report import cost_report
from tests.support.provider_server import ProviderServer, Reply
from tests.support.proxy import proxying, sessions_in


@pytest.mark.parametrize("log_has_ids", [True, False])
def test_it_is_billed_once_and_takes_the_logs_project(tmp_path, log_has_ids):
    history, lines = [], []
    with ProviderServer() as server, proxying(f"http://127.0.0.1:{server.server_port}", folder=tmp_path / "j") as proxy:
        server.say(Reply("Nine."), Reply("Ten."))
        for question in ("Count the jars.", "And now?"):
            history.append({"role": "user", "content": question})
            reply = (
                proxy.anthropic().messages.create(model="claude-haiku-4-5", max_tokens=9, messages=history).to_dict()
            )
            lines += [history[-1], reply if log_has_ids else {**reply, "id": None}]
            history.append({"role": "assistant", "content": reply["content"]})
    common = {"sessionId": "s", "cwd": "/code/shop", "timestamp": "2026-03-01T12:00:00Z"}
    records = [{"type": one["role"], "uuid": f"u{n}", "message": one, **common} for n, one in enumerate(lines)]
    (log := tmp_path / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    journals = sessions_in(tmp_path / "j")
    alone, both = (cost_report(ledgers_of(some, Pricing())) for some in (journals, [*ctxlab.load(log), *journals]))
    assert (both.total.turns, both.total.usd) == (2, alone.total.usd)
    assert "2 turns" in next(str(note) for note in both.notes if note.kind == "copied")
