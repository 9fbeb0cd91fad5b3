"""The proxy, in a thread or as the command, and a tool loop to send through it."""

import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx

import ctxlab
from ctxlab.proxy.app import Proxy
from ctxlab.proxy.journals import Journals
from ctxlab.proxy.server import capture_for, listen, server_for
from ctxlab.storage.paths import proxy_folder
from tests.support.calls import said, start, tool_round
from tests.support.provider_server import Clients
from tests.support.strict_provider import look

MASK = "mask:keep=1,step=1"
PATHS = {"anthropic": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}


class Running(Clients):
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"


@contextmanager
def proxying(upstream, spec=None, folder=None, max_body=2**20, long_loops="wait", on_failure=None):
    """Every call is recorded by the time that the block has ended."""
    capture = capture_for(spec, Journals(folder) if folder else None, folder or proxy_folder())
    app = Proxy(httpx.URL(upstream), capture, max_body, long_loops, on_failure)
    server = server_for(app)
    with listen(0) as listener:
        running = Running(listener.getsockname()[1])
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield running
        finally:
            server.should_exit = True
            thread.join()
            app.close()


@contextmanager
def proxy_command(upstream, *arguments, python=sys.executable, **options):
    """`.process` is the running command, and `.said` what it printed once the block has ended."""
    command = [python, "-m", "ctxlab", "proxy", "--upstream", upstream, "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            lines = [process.stderr.readline()]
            found = re.search(r"is at http://127.0.0.1:(\d+)", lines[0])
            assert found, lines[0] + process.stderr.read()
            reader = threading.Thread(target=lambda: lines.extend(process.stderr))
            reader.start()
            running = Running(int(found[1]))
            running.process = process
            yield running
        finally:
            process.terminate()
        reader.join()
        running.said = "".join(lines)


def sessions_in(folder):
    return [session for path in sorted(folder.glob("*.jsonl")) for session in ctxlab.load(path)]


def client_of(server, api):
    return server.anthropic() if api in ("anthropic", "beta") else server.openai()


def reply_to(client, api, history, streamed=False):
    if not streamed:
        return start(client, api, "create", False, history)
    with start(client, api, "manager", False, history) as stream:
        ending = {"chat": "get_final_completion", "responses": "get_final_response"}.get(api, "get_final_message")
        return getattr(stream, ending)()


def tool_loop(client, api, shelves="ABCD", streamed=False, history=None):
    """The app's side of `StrictProvider.script_loop`. Returns the history of its last request."""
    history = history or [said(api, "Check the shelves.")]
    for shelf in shelves:
        history += tool_round(api, reply_to(client, api, history, streamed), look(shelf))
    reply_to(client, api, history, streamed)
    return history
