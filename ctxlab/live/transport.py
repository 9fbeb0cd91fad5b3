"""Captures what an Anthropic or OpenAI client sends over HTTP, whichever of its methods was called."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator
from itertools import takewhile
from typing import Any

from ctxlab.core.pruning.rules.whole_characters import whole
from ctxlab.live.calls import Capture
from ctxlab.live.exchange import Exchange, route_of
from ctxlab.live.failures import logged
from ctxlab.live.sse import EventReader
from ctxlab.live.streams import Delegate, StreamTap

_SDKS = ("anthropic", "openai")
_OWN_TRANSPORT = ("Bedrock", "Vertex", "AWS")  # these sign the body, or have paths and streams of their own


def is_sdk_class(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _SDKS


def speaks_plain_http(client: Any) -> bool:
    """A subclass that takes arguments of its own is left out too, since the SDK cannot copy it."""
    lineage = type(client).__mro__
    kinds = list(filter(is_sdk_class, lineage))
    special = any(name in kind.__name__ for kind in kinds for name in _OWN_TRANSPORT)
    own_arguments = any("__init__" in vars(kind) for kind in takewhile(lambda kind: not is_sdk_class(kind), lineage))
    return bool(kinds) and not own_arguments and not special and hasattr(_http_client(client), "send")


def _http_client(client: Any) -> Any:
    """The SDKs take an HTTP client but have no public way to give it back, and the app's proxies and TLS are in it."""
    return getattr(client, "_client", None)


def capturing(client: Any, capture: Capture) -> Any:
    """A copy of the client, on the same connections, whose model calls are captured."""
    http = _http_client(client)
    copy = client.copy(http_client=(_AsyncHttp if hasattr(http, "aclose") else _Http)(http, capture))
    if capture.pruner:
        post = copy.post
        copy.post = lambda *given, body=None, **options: post(*given, body=_encodable(body), **options)
    return copy


def _encodable(value: Any) -> Any:
    """The SDKs raise on half a character, before repair could see the request and replace it."""
    if type(value) is dict:
        return {key: _encodable(item) for key, item in value.items()}
    if type(value) is list:
        return [_encodable(item) for item in value]
    return whole(value) if type(value) is str else value


async def in_thread(work: Any, *arguments: Any) -> Any:
    """A strategy may run a model, which must not hold up the event loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:  # Trio
        return work(*arguments)
    return await asyncio.to_thread(work, *arguments)


class _Http(Delegate):
    def __init__(self, http: Any, capture: Capture) -> None:
        super().__init__(http)
        self._capture = capture

    def _exchange(self, request: Any) -> Exchange | None:
        with logged("read a request"):
            if route := route_of(request.method, request.url.path):
                return Exchange(self._capture, route, request.content)
        return None

    def send(self, request: Any, **options: Any) -> Any:
        def send(body: bytes | None) -> Any:
            return self._target.send(_with_body(request, body), **options)

        exchange = self._exchange(request)
        return _followed(exchange.send(send), exchange) if exchange else send(None)


class _AsyncHttp(_Http):
    async def send(self, request: Any, **options: Any) -> Any:
        def send(body: bytes | None) -> Any:
            return self._target.send(_with_body(request, body), **options)

        exchange = self._exchange(request)
        return _followed(await exchange.send_async(send, in_thread), exchange) if exchange else await send(None)


def _with_body(request: Any, body: bytes | None) -> Any:
    if body is None:
        return request
    headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"content-length"]
    return type(request)(request.method, request.url, headers=headers, content=body, extensions=request.extensions)


def _followed(response: Any, exchange: Exchange) -> Any:
    if response.is_success and not exchange.counts:
        streamed = "event-stream" in response.headers.get("content-type", "")
        if response.is_closed:
            exchange.record_body(response.content, streamed)
        else:
            _BodyListener(exchange, streamed).listen(response)
    return response


class _BodyListener:
    """Collects a response's body as the app reads it. Every way to read one goes through `iter_bytes`."""

    def __init__(self, exchange: Exchange, streamed: bool) -> None:
        self._exchange = exchange
        self._events = EventReader()
        self._tap = StreamTap(exchange.endpoint.ends_stream, exchange.record_events) if streamed else None
        self._chunks: list[bytes] = []
        self._reading = False

    def listen(self, response: Any) -> None:
        read, read_async = response.iter_bytes, response.aiter_bytes
        response.iter_bytes = lambda *args, **options: self._follow(read(*args, **options))
        response.aiter_bytes = lambda *args, **options: self._follow_async(read_async(*args, **options))
        response.close, response.aclose = self._closing(response.close), self._closing(response.aclose)

    def _closing(self, close: Any) -> Any:
        def closing() -> Any:
            if self._tap and not self._reading:  # the response also closes itself, as its last bytes are read
                self._tap.finish()
            return close()

        return closing

    def _pieces(self, chunk: bytes) -> Iterator[bytes]:
        """A stream is handed on an event at a time, so that only what the app got to is recorded."""
        self._reading = False
        if self._tap is None:
            self._chunks.append(chunk)
            yield chunk
        else:
            for piece, event in self._events.feed(chunk):
                if event:
                    self._tap.note(event)
                yield piece
        self._reading = True

    def _ended(self) -> None:
        if self._chunks:
            body, self._chunks = b"".join(self._chunks), []
            self._exchange.record_body(body, streamed=False)

    def _follow(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            self._reading = True
            for chunk in chunks:
                yield from self._pieces(chunk)
            self._ended()
        finally:
            if self._tap:
                self._tap.finish()

    async def _follow_async(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        try:
            self._reading = True
            async for chunk in chunks:
                for piece in self._pieces(chunk):
                    yield piece
            self._ended()
        finally:
            if self._tap:
                self._tap.finish()
