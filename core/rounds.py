"""Which result answers which call, worked out as the history grows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ctxlab.core.model import Message, ToolCall, ToolResult


class Link(NamedTuple):
    """One call and its result, by the indices of their messages."""

    call_id: str
    call: int
    result: int
    in_place: bool  # nothing but other results lies between the two, as providers require


class Rounds:
    """The tool rounds of a history. A round is a message with calls and the messages that answer them."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.answers: dict[int, list[Link]] = {}  # by the index of a message with calls
        self.origins: dict[int, list[Link]] = {}  # by the index of a message with results; an orphan has no link
        self.loose: dict[int, int] = {}  # how many of a message's calls have no result in place
        self.starts: list[int] = []  # for each message, the first index of its round; its own if it is in none
        self.newest: int | None = None
        self.newest_whole: int | None = None
        self._open: dict[str, list[int]] = {}
        self._answering: int | None = None  # the round that a result arriving now would be in place for
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        index = len(self.starts)
        self.starts.append(index)
        has_calls = False
        for part in message.parts:
            if type(part) is ToolCall:
                has_calls = True
                self._open.setdefault(part.id, []).append(index)
                self.loose[index] = self.loose.get(index, 0) + 1
            elif type(part) is ToolResult:
                self._answer(part.call_id, index)
        if has_calls:
            self.answers[index] = []
            self.newest = self._answering = index
        elif message.role != "tool":
            self._answering = None

    def _answer(self, call_id: str, index: int) -> None:
        links = self.origins.setdefault(index, [])
        waiting = self._open.get(call_id)
        if not waiting or waiting[-1] == index:
            return
        call = waiting.pop()  # ids repeat in some logs, so the nearest open call is the one meant
        link = Link(call_id, call, index, call == self._answering)
        links.append(link)
        self.answers[call].append(link)
        if link.in_place:
            self.starts[index] = call
            self.loose[call] -= 1
            if not self.loose[call]:
                self.newest_whole = call

    def members(self, call: int) -> list[int]:
        """The messages of the round that starts at `call`."""
        return [call, *dict.fromkeys(link.result for link in self.answers.get(call, ()))]

    def linked(self, index: int, calls: Iterable[ToolCall]) -> Iterator[tuple[ToolCall, Link | None]]:
        """Each of these calls of message `index`, with the link to its result if it has one."""
        links: dict[str, list[Link]] = {}
        for link in reversed(self.answers.get(index, ())):
            links.setdefault(link.call_id, []).append(link)
        for call in calls:
            yield call, links[call.id].pop() if links.get(call.id) else None

    def call_of(self, history: Sequence[Message], index: int, call_id: str) -> tuple[int, ToolCall] | None:
        """The call that a result in message `index` answers, with the index of its message."""
        for link in self.origins.get(index, ()):
            if link.call_id == call_id:
                return link.call, next(call for call in history[link.call].calls if call.id == call_id)
        return None


def take_result(results: list[ToolResult], call_id: str) -> ToolResult | None:
    """Remove from the list the first result of this call, and return it."""
    for position, result in enumerate(results):
        if result.call_id == call_id:
            return results.pop(position)
    return None


class OpenCalls:
    """The ids of calls that run in the background, and of those that may lie in a block that we do not interpret."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.ids: set[str] = set()
        self._called: set[str] = set()
        self._after_unknown = False
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        for part in message.parts:
            if type(part) is ToolCall:
                self._called.add(part.id)
                if part.stays_open:
                    self.ids.add(part.id)
            elif type(part) is ToolResult and (
                part.stays_open or (self._after_unknown and part.call_id not in self._called)
            ):
                self.ids.add(part.call_id)
        if message.role != "tool":
            self._after_unknown = bool(message.unknown_kinds)

    def touches(self, message: Message) -> bool:
        """Whether the message makes or answers one of them."""
        return bool(self.ids) and not self.ids.isdisjoint(
            [call.id for call in message.calls] + [result.call_id for result in message.results]
        )
