"""One model call over HTTP, from the proxy or a wrapped client: pruned, sent again if refused, and recorded."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from ctxlab.core.errors import FormatError
from ctxlab.core.providers import anthropic, openai_chat, responses
from ctxlab.core.providers.base import Endpoint, ModelResponse
from ctxlab.core.text.json_values import Record, dumps, loads
from ctxlab.live.calls import Capture
from ctxlab.live.failures import log, logged
from ctxlab.live.pruning import PrunedRequest, as_unpruned
from ctxlab.live.sse import events_in, without_nulls

INVALID = (400, 422)  # the statuses with which providers and gateways refuse a request's content
REFUSED = (
    "The provider refused a pruned request (HTTP {status}). It was sent again whole, and this conversation is no "
    "longer pruned."
)


class Route(NamedTuple):
    endpoint: Endpoint
    counts: bool = False  # it asks only for the size of its prompt


_PATHS = {
    "/messages": Route(anthropic.ENDPOINT),
    "/messages/count_tokens": Route(anthropic.ENDPOINT, counts=True),
    "/chat/completions": Route(openai_chat.ENDPOINT),
    "/responses": Route(responses.ENDPOINT),
    "/responses/input_tokens": Route(responses.ENDPOINT, counts=True),
}


def route_of(method: str, path: str) -> Route | None:
    """The API in which this request sends a conversation, if it does so in one that we read."""
    if method != "POST" or "/threads/" in path:  # OpenAI's Assistants API has messages too
        return None
    return next((route for ending, route in _PATHS.items() if path.rstrip("/").endswith(ending)), None)


def encoded(request: Record) -> bytes:
    return dumps(request).encode("utf-8", "backslashreplace")  # JSON's form of a surrogate


class Exchange:
    """No fault of ours is raised. A `send` function takes a new body, or None for the app's own.

    `thread` is the app's own name for the conversation, if it gives one.
    """

    def __init__(self, capture: Capture, route: Route, body: bytes, thread: str | None = None) -> None:
        self._capture, self._body, self._thread = capture, body, thread
        self.endpoint, self.counts = route
        self.pruned = PrunedRequest({})
        self._started = time.time()
        self._audit: Record | None = None

    @cached_property
    def request(self) -> Record:
        with suppress(ValueError, RecursionError):
            if isinstance(request := loads(self._body), dict):
                return request
        raise FormatError("its body is not a JSON object.")

    def send(self, send: Callable[[bytes | None], Any]) -> Any:
        """Send the pruned request, and safer ones if that is refused. Returns the last response."""
        body = self._pruned_body() if self._capture.pruner else None
        response = send(body)
        if self._may_be_our_fault(body, response):
            status = response.status_code
            for safer in self._safer_bodies(response.read()):
                response.close()
                if (response := send(safer)).status_code not in INVALID:
                    break
            self._resent(status, response)
        return response

    async def send_async(
        self, send: Callable[[bytes | None], Awaitable[Any]], in_thread: Callable[..., Awaitable[Any]]
    ) -> Any:
        """`send` for an event loop. Pruning may run a model, so it goes through `in_thread`."""
        body = await in_thread(self._pruned_body) if self._capture.pruner else None
        response = await send(body)
        if self._may_be_our_fault(body, response):
            status, bodies = response.status_code, self._safer_bodies(await response.aread())
            while (safer := await in_thread(next, bodies, False)) is not False:
                await response.aclose()
                if (response := await send(safer)).status_code not in INVALID:
                    break
            self._resent(status, response)
        return response

    def _pruned_body(self) -> bytes | None:
        with logged("prune a request, so it was sent whole"):
            self.pruned = self._capture.prune(self.endpoint, self.request, self.counts)
            self._audit = msgspec.to_builtins(self.pruned.audit)
            return self._body_of(self.pruned.request)
        return None

    def _body_of(self, request: Record) -> bytes | None:
        return None if request is self.request else encoded(request)

    def _may_be_our_fault(self, body: bytes | None, response: Any) -> bool:
        return response.status_code in INVALID and (body is not None or self.pruned.outcome == "joined")

    def _safer_bodies(self, refusal: bytes) -> Iterator[bytes | None]:
        """The request without its thinking, if a signature was refused, and then the request unpruned."""
        pruner = self._capture.pruner
        assert pruner
        if b"signature" in refusal and self.endpoint.provider == "anthropic" and not self.counts:
            with logged("strip a request's thinking"):
                pruner.signatures.void(self.request[self.endpoint.messages_key])
            yield self._pruned_body()
        self._audit = None
        yield self._body_of(pruner.whole(self.endpoint, self.request, self.counts))

    def _resent(self, status: int, response: Any) -> None:
        """Only a whole request that succeeds shows that pruning was the cause. A 429 or a 529 shows nothing."""
        pruner, audit, conversation = self._capture.pruner, self.pruned.audit, self.pruned.conversation
        if self._audit is None and response.is_success and pruner and audit and conversation:
            alert = REFUSED.format(status=status)
            log.error("%s", alert)
            pruner.last_audit = None
            pruner.conversations.stop(conversation)
            self._audit = msgspec.to_builtins(as_unpruned(audit)) | {"alert": alert}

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
        audit, conversation = self.pruned.audit, self.pruned.conversation
        if conversation and audit and audit.tokens_after and response.usage:
            conversation.whole_prompt = round(response.usage.prompt * audit.tokens_before / audit.tokens_after)
        if self._capture.pruner and audit and self.endpoint.provider == "anthropic":
            self._capture.pruner.signatures.note_reply(self.request[self.endpoint.messages_key], response.message)
        if self._capture.record:
            call = self._capture.new_call(self.endpoint, self.request, self._started)
            call.audit, call.thread = self._audit, self._thread
            self._capture.finish(call, response, ended)
