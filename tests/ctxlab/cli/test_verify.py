import io
import json

import pytest

from tests.support.errands import courier, errands
from tests.support.llm_server import llm_server

ASK = "verify", "errands.json", "-s", "mask:keep=1", "--turns", "10", "--llm", "openai:gpt-4o-mini"


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "errands.json").write_text(json.dumps(errands()))
    with llm_server() as server:
        server.act = courier
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        yield server


@pytest.mark.parametrize("answer", ["", "n\n", "\n"])
def test_nothing_is_sent_without_a_yes(run, server, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    said = run(*ASK, status=1).stderr
    assert "20 requests" in said
    assert f"127.0.0.1:{server.server_port}" in said
    assert "Nothing was sent" in said
    assert not server.requests


def test_a_second_run_is_answered_from_the_store(run, server, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    printed = run(*ASK).stdout
    assert "does worse with mask:keep=1" in printed
    assert "With the whole context" in printed
    again = json.loads(run(*ASK, "--json").stdout)
    assert (again["complete"], again["spent_usd"], len(again["pairs"]), len(server.requests)) == (True, 0, 10, 20)


def test_a_run_that_the_cap_stops_is_a_failure(run, server):
    assert "cap of" in run(*ASK, "--yes", "--max-spend", "0", status=1).stderr
    assert not server.requests


def test_an_llm_that_takes_no_history_is_refused(run, server):
    assert "takes a history and tools" in run(*ASK[:-1], "claude-cli", status=1).stderr
