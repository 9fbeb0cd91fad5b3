import socket

import pytest

from tests.support.proxy import MASK, proxy_command, reply_to, sessions_in, tool_loop
from tests.support.strict_provider import StrictProvider, shelves_in
from tests.support.workspace import eventually


@pytest.fixture
def provider():
    with StrictProvider() as server:
        server.script_loop()
        yield server


def test_without_a_spec_it_records_and_says_what_one_would_have_saved(provider, tmp_path):
    with proxy_command(provider.url, "--db", tmp_path / "store.db") as proxy:
        tool_loop(proxy.anthropic(), "anthropic")
    assert shelves_in(provider.requests[-1]) == "ABCD"
    assert [len(session.turns) for session in sessions_in(tmp_path / "store-proxy")] == [5]
    assert proxy.said.count("100 tokens in, 40.0% cached, 7 out") == 5
    assert "--prune distill would have sent" in proxy.said
    assert "shelf" not in proxy.said and proxy.process.returncode == 0


def test_with_recording_off_it_prunes_and_writes_nothing(provider, home):
    with proxy_command(provider.url, "--prune", MASK, "--no-record") as proxy:
        tool_loop(proxy.openai(), "responses")
    assert shelves_in(provider.requests[-1]) == "D"
    assert "pruning cut" in proxy.said and not list(home.iterdir())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--upstream", "provider.example"], "must be an address"),
        (["--upstream", "http://me:key@127.0.0.1"], "no password"),
        (["--upstream", "http://localhost:8787"], "own address"),
        (["--prune", "nonsense"], "nonsense"),
        (["--no-record", "--record-to", "here"], "either"),
    ],
)
def test_a_wrong_option_is_refused_at_once(run, provider, arguments, said):
    assert said in run("proxy", "--upstream", provider.url, *arguments, status=1).stderr


def test_a_port_in_use_is_named(run, provider):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port}" in run("proxy", "--upstream", provider.url, "--port", port, status=1).stderr


def test_after_a_kill_in_mid_line_the_journal_opens_and_the_conversation_goes_on(provider, tmp_path):
    with proxy_command(provider.url, "--record-to", tmp_path / "calls") as proxy:
        history = tool_loop(proxy.anthropic(), "anthropic")
        (journal,) = eventually(lambda: list(tmp_path.glob("calls/*.jsonl")))
        eventually(lambda: journal.read_text().count("\n") == 5)
        proxy.process.kill()
    journal.write_bytes(journal.read_bytes()[:-40])
    with proxy_command(provider.url, "--record-to", tmp_path / "calls") as proxy:
        reply_to(proxy.anthropic(), "anthropic", history)
    with pytest.warns(UserWarning, match="line 5"):
        (session,) = sessions_in(tmp_path / "calls")
    assert len(session.turns) == 5 and session.messages[-1].text == "This is reply 6."
