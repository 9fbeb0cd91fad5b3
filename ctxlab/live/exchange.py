"""One model call over HTTP, as the proxy and a wrapped client both see it. No fault of ours in it is raised."""

from __future__ import annotations

import time
from functools import cached_property

import msgspec
from msgspec.structs import replace

from ctxlab.core.text.json_values import Record, loads
from ctxlab.live.bodies import Body
from ctxlab.live.calls import Capture
from ctxlab.live.dialects.anthropic import ANTHROPIC
from ctxlab.live.dialects.base import Answer, Arguments, Dialect
from ctxlab.live.dialects.chat import CHAT
from ctxlab.live.dialects.responses import RESPONSES
from ctxlab.live.failures import log, logged
from ctxlab.live.pruning import Outcome
from ctxlab.live.sse import events_in, without_nulls

INVALID = (400, 422)  # the statuses with which providers and gateways refuse a request's content
REFUSED = (
    "The provider refused a pruned request (HTTP {status}). It was sent again whole, and this conversation is pruned "
    "no more."
)
_PATHS = {"/messages": ANTHROPIC, "/chat/completions": CHAT, "/responses": RESPONSES}


def dialect_of(method: str, path: str) -> Dialect | None:
    """The API in which this request asks a model for a reply, if it does."""
    if method != "POST" or "/threads/" in path:  # OpenAI's Assistants API has messages too
        return None
    return next((dialect for ending, dialect in _PATHS.items() if path.rstrip("/").endswith(ending)), None)


class Exchange:
    def __init__(self, capture: Capture, dialect: Dialect, body: bytes) -> None:
        self._capture, self.dialect, self._body = capture, dialect, body
        self._started = time.time()
        self._outcome: Outcome | None = None
        self._audit: Record | None = None  # in place of the outcome's

    @cached_property
    def _parsed(self) -> Body:
        return self._capture.bodies.parse(self._body)

    @property
    def _arguments(self) -> Arguments:
        return self._parsed.arguments

    def pruned_body(self) -> bytes | None:
        """What to send in place of the body. None if that is to go as it came."""
        with logged("prune a request, so it was sent whole"):
            outcome = self._capture.prune(self.dialect, self._arguments)
            if outcome.arguments is self._arguments:
                self._outcome = outcome
                return None
            body = self._parsed.rewritten(outcome.arguments)
            self._outcome = outcome
            return body
        return None

    def resent(self, status: int, status_whole: int) -> None:
        """The pruned request was answered with `status`, and then the original with `status_whole`."""
        outcome, self._outcome = self._outcome, None
        if status_whole in INVALID or not (outcome and outcome.conversation and outcome.audit):
            return  # then pruning was not the cause
        alert, audit = REFUSED.format(status=status), outcome.audit
        log.error("%s", alert)
        with logged("stop pruning a conversation"):
            assert self._capture.pruning is not None
            self._capture.pruning.stop(outcome.conversation, self.dialect.prompt(self._arguments).messages)
        whole = replace(audit, edits=(), messages_after=audit.messages_before, tokens_after=audit.tokens_before)
        self._audit = msgspec.to_builtins(whole) | {"alert": alert}

    def answered(self, body: bytes, streamed: bool, ended: float | None = None) -> None:
        """Record the call, given its answer's unpacked body, or as much of a stream as came."""
        with logged("record a call"):
            if streamed:
                self.streamed(events_in(body), ended)
            else:
                self._record(self.dialect.answer(without_nulls(loads(body))), ended)

    def streamed(self, events: list[Record], ended: float | None = None) -> None:
        if events:
            self._record(self.dialect.fold(events), ended)

    def _record(self, answer: Answer, ended: float | None) -> None:
        call = self._capture.new_call(self.dialect, self._arguments, self._started)
        call.audit = self._audit or msgspec.to_builtins(self._outcome and self._outcome.audit)
        self._capture.finish(call, answer, ended)
