"""From traces to sessions. A trace records model calls, each with its whole prompt, and often at several layers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import make_session, provider_of
from ctxlab.core.identity import content_key, session_id
from ctxlab.core.model import Message, Part, Session, ToolCall, ToolResult, Usage
from ctxlab.core.providers.normalize import with_call_ids

PIECES = 50  # messages searched back for a call; no reply makes more calls at once


@dataclass
class Span:
    trace: str
    id: str
    parent: str
    time: float | None


@dataclass
class ModelCall(Span):
    prompt: list[Message]  # empty if it was not recorded
    reply: tuple[Part, ...]
    model: str | None
    usage: Usage | None
    tools: tuple[Any, ...] = ()


@dataclass
class ToolRun(Span):
    call: ToolCall
    output: str


def _innermost(spans: list[Span]) -> list[Span]:
    """Where one call was logged at several layers, keep the innermost, and fill its gaps from the others."""
    by_id = {(span.trace, span.id): span for span in spans}
    inner: dict[int, list[ModelCall]] = {}  # by an outer call's identity, in order of time
    outer_calls: list[ModelCall] = []
    for span in spans:
        if isinstance(span, ModelCall):
            seen, above = {span.id}, by_id.get((span.trace, span.parent))
            while above and above.id not in seen and not isinstance(above, (ModelCall, ToolRun)):
                seen.add(above.id)
                above = by_id.get((span.trace, above.parent))
            if isinstance(above, ModelCall) and above is not span:
                outer_calls += [] if id(above) in inner else [above]
                inner.setdefault(id(above), []).append(span)
    for outer in outer_calls:  # an outer call starts first, so what it has passes all the way down
        calls = inner[id(outer)]
        calls[0].prompt = calls[0].prompt or outer.prompt
        calls[-1].reply = calls[-1].reply or outer.reply
        for call in calls:
            call.model = call.model or outer.model
        if len(calls) == 1:
            calls[0].usage = calls[0].usage or outer.usage
    return [span for span in spans if id(span) not in inner]


@dataclass
class _Conversation:
    """The calls that continue one conversation."""

    first: ModelCall
    last: ModelCall
    messages: list[Message] = field(default_factory=list)
    sent: int = 0  # how many messages the latest recorded prompt had
    reply_at: int = 0

    def add(self, call: ModelCall) -> None:
        new = call.prompt[self.sent :]
        if self.messages and new:
            # The prompt restates the latest reply and holds its results, in the form that the model saw.
            reply, echo = self.messages[self.sent], new.pop(0)
            is_fuller = not reply.parts or bool(reply.calls) != bool(echo.calls) or not all(c.id for c in reply.calls)
            if echo.parts and is_fuller:
                reply = replace(reply, parts=echo.parts)
            self.messages[self.sent :] = [reply]
        # The app wrote the assistant's other lines, or calls that are not in the trace did.
        self.messages += [replace(m, author="client") if m.role == "assistant" else m for m in new]
        self.reply_at, self.last = len(self.messages), call
        self.sent = len(call.prompt) or self.sent
        self.messages.append(Message("", "assistant", call.reply, "model", call.time, call.model, call.usage, raw=[]))

    def answer(self, run: ToolRun) -> None:
        at, call = self._asker(run)
        if call is None:  # only the tool's own span shows the call
            call = run.call
            self.messages[at] = replace(self.messages[at], parts=(*self.messages[at].parts, call))
        place = at + 1 + len(self._results(at))
        self.messages.insert(place, Message("", "tool", (ToolResult(call.id, run.output),), "tool", run.time, raw=[]))
        if place <= self.reply_at:
            self.reply_at += 1

    def _results(self, at: int) -> list[ToolResult]:
        following = (self.messages[index] for index in range(at + 1, len(self.messages)))
        return [result for one in takewhile(lambda one: one.role == "tool", following) for result in one.results]

    def _asker(self, run: ToolRun) -> tuple[int, ToolCall | None]:
        """The reply that waits for this run, and its call. Some tracers log each call of a reply as a reply."""
        waiting: list[tuple[int, ToolCall]] = []
        for at in range(max(self.sent, self.reply_at - PIECES), self.reply_at + 1):
            calls, results = self.messages[at].calls, self._results(at)
            done = {result.call_id for result in results}
            left = (
                [call for call in calls if call.id not in done] if all(c.id for c in calls) else calls[len(results) :]
            )
            waiting += [(at, call) for call in left]
        by_id = [(at, call) for at, call in waiting if call.id and call.id == run.call.id]
        by_name = [(at, call) for at, call in waiting if call.name == run.call.name]
        latest = [(at, call) for at, call in waiting if at == self.reply_at]
        return next(iter(by_id or by_name or latest), (self.reply_at, None))


def _prefix_keys(prompt: list[Message]) -> list[int]:
    keys = [0]
    for message in prompt:
        keys.append(hash((keys[-1], content_key([message]))))
    return keys


def _threads(spans: Iterable[Span]) -> list[_Conversation]:
    threads: list[_Conversation] = []
    by_prompt: dict[int, list[_Conversation]] = {}  # by the latest prompt of each
    latest: dict[str, _Conversation] = {}  # by trace
    for span in spans:
        thread = latest.get(span.trace)
        if isinstance(span, ToolRun) and thread:
            thread.answer(span)
        elif isinstance(span, ModelCall):
            _restore_history(span, threads)
            keys = _prefix_keys(span.prompt)
            thread = _continued(span, keys, by_prompt) if span.prompt else thread
            if thread is None:
                threads.append(thread := _Conversation(span, span))
            thread.add(span)
            latest[span.trace] = thread
            if span.prompt:
                by_prompt.setdefault(keys[-1], []).append(thread)
    return threads


def _restore_history(call: ModelCall, threads: list[_Conversation]) -> None:
    """Complete a prompt that holds only the latest tool results, as when the provider keeps the history."""
    own = [message for message in call.prompt if message.role != "system"]
    own = own[1:] if own and own[0].calls else own
    if not own or not own[0].results or any(message.role == "assistant" for message in own):
        return
    for thread in reversed(threads[-PIECES:]):
        ids = {asked.id for asked in thread.messages[thread.reply_at].calls}
        answered = own[0].results[0].call_id
        if ids and (answered in ids if answered and all(ids) else thread.last.trace == call.trace):
            if thread.last.prompt:
                call.prompt = [*thread.last.prompt, thread.messages[thread.reply_at], *own]
            return


def _continued(call: ModelCall, keys: list[int], by_prompt: dict[int, list[_Conversation]]) -> _Conversation | None:
    """The thread whose latest prompt and reply open this call's prompt."""
    for length in reversed(range(1, len(call.prompt))):
        echo = call.prompt[length]
        for thread in reversed(by_prompt.get(keys[length], []) if echo.role == "assistant" else []):
            if thread.last.trace == call.trace or thread.messages[length].text.strip() == echo.text.strip():
                by_prompt[keys[length]] = [other for other in by_prompt[keys[length]] if other is not thread]
                return thread
    return None


def sessions(spans: Iterable[Span], format: str, source: Source) -> Iterator[Session]:
    """One session for each conversation: a call continues an earlier one if its prompt does."""
    for thread in _threads(_innermost(sorted(spans, key=lambda span: span.time or 0.0))):
        messages = with_call_ids(replace(message, id=str(index)) for index, message in enumerate(thread.messages))
        id = session_id(format, thread.first.trace, thread.first.id)
        provider = provider_of(thread.last.model)
        yield make_session(source, format, id, messages, provider=provider, tools=thread.last.tools)
