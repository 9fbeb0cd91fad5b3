"""Forwards each request to the upstream, and its answer back as it comes."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from ctxlab.live.calls import Capture
from ctxlab.live.exchange import Exchange, route_of
from ctxlab.live.failures import logged, warn, warn_once
from ctxlab.proxy import claude_code
from ctxlab.proxy.guards import RawHeaders, RefusedError, check_request, passed_on, too_large, unpacked, without_brotli
from ctxlab.proxy.long_loops import LongLoops, amended

T = TypeVar("T")

HANG_UP = "hang_up"  # the key, in a request's state, of what closes its connection
THREADS = 128  # each request prunes on its own, so that none waits behind a strategy that calls a model
RECORD_WAIT_SECONDS = 0.25  # the longest that a stream's end waits for its record, which takes milliseconds
MAX_UNRECORDED = 256  # calls that may wait for a slow disk, each with its whole history
# Model calls that we do not read, by how their paths end.
UNREAD_CALLS = {
    "Gemini": r":(stream)?generateContent",
    "Vertex AI": r":(stream)?rawPredict",
    "Bedrock": r"/model/.+/(invoke|converse)[\w-]*",
    "/responses/compact": r"/responses/compact",
    "batch": r"/batches",
    "text completion": r"/complet(e|ions)",
    "Ollama's own": r"/api/(chat|generate)",
}


class Proxy:
    """An ASGI app. It uses httpx's transport without a client, which would keep cookies and follow proxy settings."""

    def __init__(
        self,
        upstream: httpx.URL,
        capture: Capture,
        max_body: int,
        long_loops: LongLoops = "wait",
        on_failure: Callable[[int], None] | None = None,
    ) -> None:
        """`on_failure` gets the status of each model call that the provider answers with an error."""
        self._long_loops, self._on_failure = long_loops, on_failure
        self._upstream, self._capture, self._max_body = upstream, capture, max_body
        self._transport = httpx.AsyncHTTPTransport(
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64)
        )
        self._threads = ThreadPoolExecutor(THREADS, "ctxlab-prune")
        self._recorder = ThreadPoolExecutor(1, "ctxlab-record")  # one, so that a conversation's calls keep their order
        self._unrecorded: set[asyncio.Future[None]] = set()

    def close(self) -> None:
        """Returns once the calls that have ended are recorded."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._recorder.shutdown()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            check_request(request.headers, scope["raw_path"])
            body = await self._body(request)
            forwarding = asyncio.ensure_future(self._forward(request, body, send))
            # With the body read, the next message says that the answer is complete or that the client has gone.
            ended = asyncio.ensure_future(receive())
            try:
                await asyncio.wait((forwarding, ended), return_when=asyncio.FIRST_COMPLETED)
                if forwarding.done():
                    await self._settle(forwarding, ended, scope)
            finally:
                forwarding.cancel()
                ended.cancel()
        except ClientDisconnect:
            pass
        except RefusedError as refusal:
            error = {"type": "ctxlab_proxy_error", "message": f"Context Lab's proxy: {refusal}"}
            await JSONResponse({"type": "error", "error": error}, refusal.status)(scope, receive, send)

    async def _settle(self, forwarding: asyncio.Future[None], ended: asyncio.Future[Any], scope: Scope) -> None:
        try:
            forwarding.result()
        except httpx.ConnectError as error:
            raise RefusedError(502, f"{self._upstream.netloc.decode()} cannot be reached: {error}") from None
        except httpx.LocalProtocolError:  # its message would quote the header, which may be a key
            raise RefusedError(400, "A header or the path cannot be forwarded.") from None
        except httpx.TransportError as error:  # the upstream broke the connection, so the client's breaks too
            scope["state"][HANG_UP](reset=isinstance(error, httpx.NetworkError))
            await ended

    async def _body(self, request: Request) -> bytes:
        """A body that is too large is read to its end and thrown away, or the client would not get to our answer."""
        declared = int(request.headers.get("content-length") or 0)
        if declared > self._max_body * 2 or (declared > self._max_body and "expect" in request.headers):
            raise too_large(self._max_body)
        chunks, size = [], 0
        async for chunk in request.stream():
            size += len(chunk)
            if size > self._max_body * 2:
                break
            if size <= self._max_body:
                chunks.append(chunk)
        if size > self._max_body:
            raise too_large(self._max_body)
        return b"".join(chunks)

    async def _in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def _exchange(
        self, request: Request, headers: RawHeaders, body: bytes
    ) -> tuple[Exchange | None, RawHeaders, bytes]:
        """The call that this request makes, if we read it, and the headers and body that count as the app's own."""
        content: bytes | None = body
        if encoding := request.headers.get("content-encoding"):
            content = await self._in_thread(unpacked, body, encoding, self._max_body)
        if not (self._capture.record or self._capture.pruner):
            return None, headers, body
        if (route := route_of(request.method, request.scope["path"])) is None:
            self._say_if_unread(request)
            return None, headers, body
        if content is None:
            warn("Context Lab could not unpack a request, so it was sent as it came and is not recorded.")
            return None, headers, body
        amends = self._long_loops != "wait" and route.endpoint.provider == "anthropic"
        if amends and (changed := await self._in_thread(amended, self._long_loops, headers, content)):
            headers, body = changed
            content = body
        exchange = Exchange(self._capture, route, content, claude_code.thread_of(request.headers))
        return exchange, without_brotli(headers), body

    def _say_if_unread(self, request: Request) -> None:
        for api, ending in UNREAD_CALLS.items() if request.method == "POST" else ():
            if re.search(f"{ending}/?$", request.scope["path"], re.IGNORECASE):
                message = f"Context Lab does not read {api} calls. They are passed on, unpruned and unrecorded."
                warn_once(message, self._capture.warned)

    async def _forward(self, request: Request, body: bytes, send: Send) -> None:
        headers = passed_on(request.headers.raw, b"host", b"content-length", b"expect")
        exchange, headers, body = await self._exchange(request, headers, body)

        async def forward(new_body: bytes | None) -> httpx.Response:
            if exchange is None or new_body is None:
                return await self._send(request, headers, body)
            claude_code.require_room(exchange, request.headers, len(body), self._max_body)
            return await self._send(request, passed_on(headers, b"content-encoding"), new_body)

        response = await (exchange.send_async(forward, self._in_thread) if exchange else forward(None))
        if exchange and response.is_error and self._on_failure:
            with logged("report a failed call"):
                self._on_failure(response.status_code)
        await self._relay(
            response, send, exchange if exchange and response.is_success and not exchange.counts else None
        )

    async def _send(self, request: Request, headers: RawHeaders, body: bytes) -> httpx.Response:
        query = request.scope["query_string"]
        target = self._upstream.raw_path.rstrip(b"/") + request.scope["raw_path"] + (b"?" + query if query else b"")
        # The path is never parsed as part of a URL, so nothing in it can name another host.
        sent = httpx.Request(
            request.method, self._upstream, headers=headers, content=body, extensions={"target": target}
        )
        return await self._transport.handle_async_request(sent)

    async def _relay(self, response: httpx.Response, send: Send, exchange: Exchange | None) -> None:
        chunks, size, recording = [], 0, None
        try:
            headers = passed_on(response.headers.raw)
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            async for chunk in response.aiter_raw():
                if exchange and (size := size + len(chunk)) <= self._max_body:
                    chunks.append(chunk)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        finally:
            if exchange and chunks:
                recording = self._record(exchange, response.headers, chunks)
            await asyncio.shield(response.aclose())
        # An answer of a stated length is over for the client already, and its next request must not wait.
        if recording and "content-length" not in response.headers:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(recording), RECORD_WAIT_SECONDS)
        await send({"type": "http.response.body"})

    def _record(self, exchange: Exchange, headers: httpx.Headers, chunks: list[bytes]) -> asyncio.Future[None] | None:
        def record(ended: float) -> None:
            with logged("record a call"):
                body = unpacked(b"".join(chunks), headers.get("content-encoding", ""), self._max_body) or b""
                # ChatGPT's own backend names no type for its streams.
                streamed = "event-stream" in headers.get("content-type", "") or body.startswith((b"event:", b"data:"))
                exchange.record_body(body, streamed, ended)

        if len(self._unrecorded) >= MAX_UNRECORDED:
            warn("Context Lab could not record a call: the disk is not keeping up.")
            return None
        recording = asyncio.get_running_loop().run_in_executor(self._recorder, record, time.time())
        self._unrecorded.add(recording)
        recording.add_done_callback(self._unrecorded.discard)
        return recording
