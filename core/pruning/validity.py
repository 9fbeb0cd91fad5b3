"""What a provider would refuse in a request."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ctxlab.core.model import Message, Provider, Session
from ctxlab.core.pruning.request import Request
from ctxlab.core.pruning.rules import rules_of
from ctxlab.core.pruning.rules.rule import Position
from ctxlab.core.rounds import OpenCalls, Rounds
from ctxlab.core.turns import steps


class Fault(NamedTuple):
    message_id: str
    problem: str

    def describe(self, indices: Mapping[str, int]) -> str:
        """`indices` gives each recorded message's position by its id."""
        return f"message {indices.get(self.message_id, self.message_id)}: {self.problem}"


def faults(
    messages: Sequence[Message],
    provider: Provider,
    previous: Message | None = None,
    after_cut: Container[str] = (),
    open_calls: Container[str] | None = None,
) -> Iterator[Fault]:
    """The faults in a context, or in a stretch of one that follows `previous` and splits no tool round.

    `after_cut` has the ids of the messages just before which something was dropped. A stretch is told the `open_calls`
    of its whole context.
    """
    rounds, rules = Rounds(messages), rules_of(provider)
    open_calls = OpenCalls(messages).ids if open_calls is None else open_calls
    for position, message in enumerate(messages):
        place = Position(provider, previous, message.id in after_cut, rounds, position, open_calls)
        for rule in rules:
            for problem in rule.check(message, place):
                yield Fault(message.id, problem)
        if message.role != "system":
            previous = message


def recorded_faults(session: Session) -> list[Fault]:
    """The faults in the requests of the recording itself."""
    contexts: list[list[Message]] = []  # the last request before each compaction holds all the earlier ones
    for step in steps(session):
        if step.restart:
            contexts.append([])
        contexts[-1] += step.added
    return list(dict.fromkeys(fault for context in contexts for fault in faults(context, session.provider)))


class FaultWatch:
    """The faults of a request, checked again only around the slots that change."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._by_start: dict[int, list[Fault]] = {}

    @property
    def faults(self) -> list[Fault]:
        return [fault for found in self._by_start.values() for fault in found]

    def update(self, changed: Sequence[int]) -> None:
        """`changed` must be in order."""
        live = self._request.live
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
                done = start - 1 if following >= 0 else len(live)
                if start > index and self._request.spoken[start]:
                    break
                start = following

    def _opens(self, index: int) -> bool:
        return not self._request.slots[index][0].results

    def _check(self, start: int) -> int:
        """Check from `start` up to the next slot that opens with no result. Returns that slot, or -1."""
        live, slots = self._request.live, self._request.slots
        stretch = list(slots[start])
        following = live.find(1, start + 1)
        while following >= 0 and not self._opens(following):
            self._by_start.pop(following, None)
            stretch += slots[following]
            following = live.find(1, following + 1)
        before = self._request.spoken.rfind(1, 0, start)
        previous = slots[before][-1] if before >= 0 else None
        after_cut = [stretch[0].id] if live.find(0, before + 1, start) >= 0 else []
        recording = self._request.recording
        if found := list(faults(stretch, recording.provider, previous, after_cut, recording.open_calls.ids)):
            self._by_start[start] = found
        else:
            self._by_start.pop(start, None)
        return following
