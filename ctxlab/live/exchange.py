"""One model call over HTTP, from the proxy or a wrapped client: pruned, sent again if refused, and recorded."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.providers import anthropic, openai_chat, responses
from ctxlab.core.providers.base import Endpoint, ModelResponse
from ctxlab.core.text.json_values import Record, dumps, loads
from ctxlab.live.calls import Capture
from ctxlab.live.failures import log, logged
from ctxlab.live.pruning import PrunedRequest
from ctxlab.live.sse import events_in, without_nulls

INVALID = (400, 422)  # the statuses with which providers and gateways refuse a request's content
REFUSED = (
    "The provider refused a pruned request (HTTP {status}). It was sent again whole, and this conversation is no "
    "longer pruned."
)
_PATHS = {"/messages": anthropic.ENDPOINT, "/chat/completions": openai_chat.ENDPOINT, "/responses": responses.ENDPOINT}


def endpoint_of(method: str, path: str) -> Endpoint | None:
    """The API in which this request asks a model for a reply, if it does."""
    if method != "POST" or "/threads/" in path:  # OpenAI's Assistants API has messages too
        return None
    return next((endpoint for ending, endpoint in _PATHS.items() if path.rstrip("/").endswith(ending)), None)


class Exchange:
    """No fault of ours is raised. A `send` function takes a new body, or None for the app's own."""

    def __init__(self, capture: Capture, endpoint: Endpoint, body: bytes) -> None:
        self._capture, self.endpoint, self._body = capture, endpoint, body
        self._started = time.time()
        self._pruned = PrunedRequest({})
        self._audit: Record | None = None

    @cached_property
    def _request(self) -> Record:
        with suppress(ValueError, RecursionError):
            if isinstance(request := loads(self._body), dict):
                return request
        raise FormatError("its body is not a JSON object.")

    def send(self, send: Callable[[bytes | None], Any]) -> Any:
        """Send the pruned request, and the whole one if that is refused. Returns the last response."""
        body = self._pruned_body() if self._capture.pruner else None
        response = send(body)
        if body and response.status_code in INVALID:
            response.close()
            refusal, response = response, send(None)
            self._resent(refusal.status_code, response.status_code)
        return response

    async def send_async(
        self, send: Callable[[bytes | None], Awaitable[Any]], in_thread: Callable[..., Awaitable[Any]]
    ) -> Any:
        """`send` for an event loop. Pruning may run a model, so it goes through `in_thread`."""
        body = await in_thread(self._pruned_body) if self._capture.pruner else None
        response = await send(body)
        if body and response.status_code in INVALID:
            await response.aclose()
            refusal, response = response, await send(None)
            self._resent(refusal.status_code, response.status_code)
        return response

    def _pruned_body(self) -> bytes | None:
        with logged("prune a request, so it was sent whole"):
            self._pruned = self._capture.prune(self.endpoint, self._request)
            self._audit = msgspec.to_builtins(self._pruned.audit)
            if self._pruned.request is not self._request:
                return dumps(self._pruned.request).encode("utf-8", "backslashreplace")  # JSON's form of a surrogate
        return None

    def _resent(self, status: int, status_whole: int) -> None:
        _, audit, conversation = self._pruned
        self._audit = None
        if status_whole in INVALID or not (conversation and audit and self._capture.pruner):
            return  # pruning was not the cause
        alert = REFUSED.format(status=status)
        log.error("%s", alert)
        self._capture.pruner.last_audit = None
        self._capture.pruner.conversations.stop(conversation)
        whole = replace(audit, edits=(), messages_after=audit.messages_before, tokens_after=audit.tokens_before)
        self._audit = msgspec.to_builtins(whole) | {"alert": alert}

    def record_body(self, body: bytes, streamed: bool, ended: float | None = None) -> None:
        """Record the call, given the response's unpacked body, or as much of a stream as came."""
        with logged("record a call"):
            if streamed:
                self.record_events(events_in(body), ended)
            else:
                self._record(self.endpoint.read_response(without_nulls(loads(body))), ended)

    def record_events(self, events: list[Record], ended: float | None = None) -> None:
        if events:
            self._record(self.endpoint.read_stream(events), ended)

    def _record(self, response: ModelResponse, ended: float | None) -> None:
        call = self._capture.new_call(self.endpoint, self._request, self._started)
        call.audit = self._audit
        self._capture.finish(call, response, ended)
