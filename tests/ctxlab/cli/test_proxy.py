import signal
import socket
import threading

import httpx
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


def test_ctrl_c_during_a_long_stream_is_quiet(provider, tmp_path):
    over = threading.Event()
    provider.acts.append(lambda handler: (handler.begin(), handler.chunk(b": waiting\n\n"), over.wait(60)))
    with proxy_command(provider.url, "--record-to", tmp_path) as proxy:
        with httpx.stream("POST", f"{proxy.url}/v1/messages", json={"messages": []}, trust_env=False):
            proxy.process.send_signal(signal.SIGINT)
            assert proxy.process.wait(30) == 0
        over.set()
    assert proxy.said.endswith("Ctrl-C stops it.\n")


def test_at_exit_it_says_why_nothing_was_pruned(provider):
    with proxy_command(provider.url, "--prune", "mask", "--no-record") as proxy:
        tool_loop(proxy.openai(), "chat")
        proxy.openai().responses.create(model="gpt-4o", input="More.", previous_response_id="resp_1")
    assert (
        "Nothing was pruned, in 6 requests." in proxy.said and "5 went whole because there was too little" in proxy.said
    )
    assert "1 went whole because the provider holds the history" in proxy.said
