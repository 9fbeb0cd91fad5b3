"""What passes through unchanged, and what the proxy refuses."""

import gzip
import json
import socket
import threading

import httpx
import pytest

from tests.support.chats import user
from tests.support.provider_server import Reply, chat_answer
from tests.support.proxy import MASK, PATHS, proxying, sessions_in
from tests.support.strict_provider import StrictProvider

CHAT = PATHS["chat"]
REQUEST = {"model": "gpt-4o", "stream": True, "messages": [user("Hello")]}
EVENT = b'data: {"choices": [{"index": 0, "delta": {"content": "Hel"}}]}\r\n\r\n'


@pytest.fixture
def proxy(provider, folder):
    with proxying(provider.url, MASK, folder) as running:
        yield running


def test_each_piece_of_a_stream_arrives_before_the_next_is_sent(provider, proxy, http):
    pieces, taken = [b": ping\n\n", EVENT[:9], EVENT[9:], b"\xff odd"], threading.Semaphore(0)

    def in_step(handler):
        handler.begin()
        for piece in pieces:
            handler.chunk(piece)
            taken.acquire(timeout=20)
        handler.chunk(b"")

    provider.acts.append(in_step)
    got = []
    with http.stream("POST", proxy.url + CHAT, json=REQUEST) as response:
        for piece in response.iter_raw():
            got.append(piece)
            taken.release()
    assert got == pieces


@pytest.mark.parametrize("begun", [False, True], ids=["before the answer", "in mid-stream"])
def test_a_client_that_hangs_up_ends_the_upstream_call(provider, folder, http, begun):
    ended = threading.Event()

    def hang(handler):
        if begun:
            handler.begin()
            handler.chunk(EVENT)
        if handler.connection.recv(1) == b"":
            ended.set()

    provider.acts.append(hang)
    with proxying(provider.url, MASK, folder) as proxy:
        with pytest.raises(httpx.ReadTimeout):
            http.post(proxy.url + CHAT, json=REQUEST, timeout=0.5)
        assert ended.wait(10)
    recorded = [(session.messages[-1].text, len(session.meta["partial"])) for session in sessions_in(folder)]
    assert recorded == [("Hel", 1)] * begun


@pytest.mark.parametrize("begun", [False, True], ids=["before the answer", "in mid-stream"])
@pytest.mark.parametrize("how", ["reset", "close"])
def test_a_broken_upstream_breaks_the_client_in_the_same_way(provider, proxy, http, begun, how):
    read = threading.Semaphore(0)

    def breaks(handler):
        if begun:
            handler.begin()
            handler.chunk(EVENT)
            read.acquire(timeout=10)
        handler.close_connection = True
        if how == "reset":
            handler.reset()

    def outcome(url):
        provider.acts.append(breaks)
        got = []
        with pytest.raises(httpx.TransportError) as raised, http.stream("POST", url + CHAT, json=REQUEST) as response:
            for piece in response.iter_raw():
                got.append(piece)
                read.release()
        return got, raised.type

    assert outcome(proxy.url) == outcome(provider.url)


def test_a_429_arrives_with_its_headers_and_is_not_tried_again(provider, proxy, http, folder):
    def limited(handler):
        handler.begin(429, retry_after="7", anthropic_ratelimit_tokens_remaining="0", content_type="application/json")
        handler.chunk(b'{"error": "slow down"}')
        handler.chunk(b"")

    provider.acts.extend([limited, limited])
    direct, through = (http.post(url + CHAT, json=REQUEST) for url in (provider.url, proxy.url))
    assert (through.status_code, through.content) == (429, direct.content)
    for answer in (direct, through):
        del answer.headers["date"]
        answer.headers.pop("connection", None)
    assert through.headers == direct.headers and through.headers["retry-after"] == "7"
    assert len(provider.received) == 2 and not sessions_in(folder)


def test_an_upstream_that_is_down_is_named(http):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with proxying(f"http://127.0.0.1:{unused.getsockname()[1]}") as proxy:
            answer = http.post(proxy.url + CHAT, json=REQUEST)
    assert answer.status_code == 502 and "cannot be reached" in answer.json()["error"]["message"]


@pytest.mark.parametrize(
    ("method", "path"), [("GET", "/v1/models?a=%2F&a=2"), ("POST", "/v1/messages/count_tokens"), ("DELETE", "/f/a%20b")]
)
def test_other_paths_are_appended_to_the_upstreams_and_not_recorded(provider, folder, http, method, path):
    body = json.dumps(REQUEST).encode() * (method == "POST")
    provider.acts.append(lambda handler: handler.send(200, "text/plain", "as it is"))
    with proxying(f"{provider.url}/gateway/", MASK, folder) as proxy:
        assert http.request(method, proxy.url + path, content=body).text == "as it is"
    ((got_method, got_path, _, got_body),) = provider.received
    assert (got_method, got_path, got_body) == (method, f"/gateway{path}", body)
    assert not sessions_in(folder)


def test_keys_are_forwarded_and_never_kept(provider, folder, http, caplog):
    caplog.set_level("INFO", "ctxlab")
    headers = {"authorization": "Bearer SECRET1", "x-api-key": "SECRET2", "anthropic-beta": "a,b"}
    request = REQUEST | {"tools": [{"type": "mcp", "authorization": "SECRET3", "headers": {"key": "SECRET4"}}]}
    with proxying(provider.url, MASK, folder) as proxy:
        http.post(
            f"{proxy.url}{CHAT}?key=SECRET5", json=request, headers=headers | {"connection": "x-hop", "x-hop": "1"}
        )
    got = provider.received[0].headers
    assert {name: got[name] for name in headers} == headers
    assert "x-hop" not in got and got["host"] == provider.url.removeprefix("http://")
    assert provider.requests == [request] and len(sessions_in(folder)) == 1
    assert "SECRET" not in caplog.text + "".join(path.read_text() for path in folder.iterdir())
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *folder.glob("*.jsonl")])


SHELL = {"type": "shell", "environment": {"network_policy": {"domain_secrets": [{"name": "K", "value": "SECRET"}]}}}
MCP = {"type": "mcp", "server_label": "shop", "authorization": "SECRET"}
FETCH = {"type": "function", "name": "fetch", "parameters": {"properties": {"headers": {"description": "KEPT"}}}}


@pytest.mark.parametrize(
    ("tools", "items"),
    [
        ([SHELL], []),
        ([{"type": "namespace", "name": "shop", "tools": [MCP]}], []),
        ([], [{"type": "additional_tools", "role": "developer", "tools": [MCP, SHELL]}]),
        (
            [],
            [
                {"type": "tool_search_call", "call_id": "c"},
                {"type": "tool_search_output", "call_id": "c", "tools": [MCP]},
            ],
        ),
    ],
)
def test_credentials_are_not_recorded_however_deep(provider, folder, http, tools, items):
    request = {"model": "gpt-4o", "input": [{"role": "user", "content": "Go."}, *items], "tools": [FETCH, *tools]}
    with proxying(provider.url, None, folder) as proxy:
        http.post(f"{proxy.url}/v1/responses", json=request).raise_for_status()
    (journal,) = folder.glob("*.jsonl")
    assert provider.requests == [request]
    assert "SECRET" not in journal.read_text() and "KEPT" in journal.read_text()


def test_credentials_that_a_reply_repeats_are_not_recorded(provider, folder, http):
    found = {"type": "tool_search_output", "id": "ts_1", "execution": "server", "tools": [MCP]}
    answer = {"id": "resp_1", "status": "completed", "output": [found], "tools": [MCP]}
    provider.acts.append(lambda handler: handler.send(200, "application/json", json.dumps(answer)))
    with proxying(provider.url, None, folder) as proxy:
        assert "SECRET" in http.post(f"{proxy.url}/v1/responses", json={"model": "gpt-4o", "input": "Go."}).text
    assert "SECRET" not in next(folder.glob("*.jsonl")).read_text()


@pytest.mark.parametrize(
    "path",
    [
        "/v1beta/models/gemini-3-pro:streamGenerateContent",
        "/v1/projects/p/locations/l/publishers/anthropic/models/claude:rawPredict",
        "/model/anthropic.claude/invoke-with-response-stream",
        "/v1/responses/compact",
    ],
)
def test_it_says_once_that_a_call_goes_unpruned_and_unrecorded(provider, folder, http, caplog, path):
    with proxying(provider.url, MASK, folder) as proxy:
        for sent in (path, path, "/v1/embeddings"):
            http.post(proxy.url + sent, json=REQUEST)
    assert len(provider.received) == 3 and caplog.text.count("unpruned and unrecorded") == 1


def test_a_compressed_answer_passes_as_it_is_and_is_recorded(provider, folder, http):
    packed = gzip.compress(json.dumps(chat_answer(Reply("Packed."), 1, "gpt-4o")[0]).encode())

    def answer(handler):
        handler.begin(content_type="application/json", content_encoding="gzip")
        handler.chunk(packed)
        handler.chunk(b"")

    provider.acts.append(answer)
    with proxying(provider.url, None, folder) as proxy, http.stream("POST", proxy.url + CHAT, json=REQUEST) as response:
        assert b"".join(response.iter_raw()) == packed
    assert sessions_in(folder)[0].messages[-1].text == "Packed."


def test_it_talks_only_to_its_upstream(provider, http, monkeypatch):
    with StrictProvider() as other:
        monkeypatch.setenv("HTTP_PROXY", other.url)
        provider.acts.append(lambda handler: (handler.begin(307, location=other.url), handler.chunk(b"")))
        with proxying(provider.url) as proxy:
            assert http.post(proxy.url + CHAT, json=REQUEST).headers["location"] == other.url
            assert http.get(proxy.url, extensions={"target": f"{other.url}/".encode()}).status_code == 400
            assert http.get(f"{proxy.url}/{other.url.removeprefix('http:')}").status_code == 404
        assert not other.received


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "site.example"}, 403),
        ({"host": "localhost.site.example"}, 403),
        ({"origin": "https://site.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"connection": "Upgrade", "upgrade": "websocket"}, 426),
        ({"host": "localhost:1", "origin": "http://localhost:3000"}, 200),
    ],
)
def test_foreign_pages_and_websockets_are_turned_away(provider, proxy, http, headers, status):
    assert http.post(proxy.url + CHAT, json=REQUEST, headers=headers).status_code == status
    assert len(provider.received) == (status == 200)


@pytest.mark.parametrize("form", ["plain", "chunked", "gzip"])
def test_a_body_over_the_limit_is_refused(provider, proxy, http, form):
    body = b" " * (2**20 + 1)
    content = {"plain": body, "chunked": iter([body]), "gzip": gzip.compress(body * 20)}[form]
    answer = http.post(
        proxy.url + CHAT, content=content, headers={"content-encoding": "gzip"} if form == "gzip" else {}
    )
    assert answer.status_code == 413 and "--max-body" in answer.text
    assert not provider.received
