"""What a provider would refuse in a request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ctxlab.core.model import Message, Provider, Session, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.placeholders import USER_FIRST
from ctxlab.core.turns import steps

if TYPE_CHECKING:
    from ctxlab.core.pruning.context import Context


class Fault(NamedTuple):
    message_id: str
    problem: str

    def describe(self, indices: Mapping[str, int]) -> str:
        """`indices` gives each recorded message's position by its id."""
        return f"message {indices.get(self.message_id, self.message_id)}: {self.problem}"


def faults(messages: Sequence[Message], provider: Provider, previous: Message | None = None) -> Iterator[Fault]:
    """The faults in a context, or in a stretch of one that follows `previous` and splits no tool round."""
    awaited: list[str] = []
    caller = ""
    for message in messages:
        calls = []
        for part in message.parts:  # one pass, since an import checks every message
            if type(part) is ToolCall:
                calls.append(part.id)
            elif type(part) is ToolResult and part.call_id in awaited:
                awaited.remove(part.call_id)
            elif type(part) is ToolResult:
                yield Fault(message.id, f"result {part.call_id} does not follow its call")
        if message.role == "tool":
            previous = message
            continue
        for call_id in awaited:
            yield Fault(caller, f"call {call_id} has no result")
        awaited, caller = calls, message.id
        if message.role != "system":
            for problem in _problems(message, provider, previous):
                yield Fault(message.id, problem)
            previous = message
    for call_id in awaited:
        yield Fault(caller, f"call {call_id} has no result")


def recorded_faults(session: Session) -> list[Fault]:
    """The faults in the requests of the recording itself."""
    contexts: list[list[Message]] = []  # the last request before each compaction holds all the earlier ones
    for step in steps(session):
        if step.restart:
            contexts.append([])
        contexts[-1] += step.added
    return list(dict.fromkeys(fault for context in contexts for fault in faults(context, session.provider)))


def _problems(message: Message, provider: Provider, previous: Message | None) -> Iterator[str]:
    strict = provider in USER_FIRST
    blank = [part for part in message.parts if type(part) is Text and not part.text.strip()]
    thinking = [part for part in message.parts if type(part) is Thinking]
    if len(blank) + len(thinking) == len(message.parts):
        if strict or message.role == "assistant":
            yield "it holds only thinking" if thinking else "it is empty"
    elif blank and strict:
        yield "it has an empty text block"
    if strict and previous is None and message.role != "user":
        yield "the first message is not the user's"
    if provider == "anthropic":
        if not all(part.signed for part in thinking):
            yield "its thinking has no signature"
        if any(type(part) is not ToolResult for part in message.parts[: len(message.results)]):
            yield "its results do not come first"
    if provider == "gemini" and message.calls and previous is not None and previous.role == "assistant":
        yield "its call follows another reply"


class FaultWatch:
    """The faults of a `Context`, checked again only around the slots that change."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._by_start: dict[int, list[Fault]] = {}

    @property
    def faults(self) -> list[Fault]:
        return [fault for found in self._by_start.values() for fault in found]

    def update(self, changed: Sequence[int]) -> None:
        """`changed` must be in order."""
        live = self._context.live
        done = -1
        for index in changed:
            self._by_start.pop(index, None)
        for index in changed:
            if index <= done:
                continue
            start = live.rfind(1, 0, index)
            while start >= 0 and not self._opens(start):
                start = live.rfind(1, 0, start)
            start = start if start >= 0 else live.find(1)
            # The stretch after the change is checked too, because some rules look at the message before.
            while start >= 0:
                following = self._check(start)
                done = following - 1 if following >= 0 else len(live)
                if start > index and any(message.role != "system" for message in self._context.slots[start]):
                    break
                start = following

    def _opens(self, index: int) -> bool:
        return not self._context.slots[index][0].results

    def _check(self, start: int) -> int:
        """Check from `start` up to the next slot that opens with no result. Returns that slot, or -1."""
        live, slots = self._context.live, self._context.slots
        stretch = list(slots[start])
        following = live.find(1, start + 1)
        while following >= 0 and not self._opens(following):
            self._by_start.pop(following, None)
            stretch += slots[following]
            following = live.find(1, following + 1)
        before = live.rfind(1, 0, start)
        while before >= 0 and slots[before][-1].role == "system":
            before = live.rfind(1, 0, before)
        previous = slots[before][-1] if before >= 0 else None
        if found := list(faults(stretch, self._context.recording.provider, previous)):
            self._by_start[start] = found
        else:
            self._by_start.pop(start, None)
        return following
