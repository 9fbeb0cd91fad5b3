"""What a rule is, what it checks, and what it mends."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable
from typing import NamedTuple, get_args

from ctxlab.core.model import Message, Part, Provider, Role, new_message
from ctxlab.core.placeholders import BRIDGE
from ctxlab.core.pruning.plan import Edit, History
from ctxlab.core.rounds import Rounds

EVERY_PROVIDER: tuple[Provider, ...] = get_args(Provider)


class Position(NamedTuple):
    """Where in a request a message stands."""

    provider: Provider
    previous: Message | None  # system text aside, unless the provider cares where that stands
    after_cut: bool  # the recording has something between the two that is not sent
    rounds: Rounds
    position: int  # as `rounds` counts
    open_calls: Container[str]  # see `OpenCalls`


class Rewrite:
    """One slot while the rules mend it."""

    def __init__(
        self, history: History, index: int, edits: list[Edit], previous: Message | None, after_cut: bool
    ) -> None:
        self.history = history  # as the strategies planned it
        self.index = index
        recording = history.recording
        self.place = Position(history.provider, previous, after_cut, recording.rounds, index, recording.open_calls.ids)
        self.message = history.messages[index]
        self.reasons: list[str] = []  # why `message` is no longer the planned one
        self._edits = edits
        self._before = [edit.message for edit in edits if edit.action == "insert" and edit.message]
        self._after: list[Message] = []
        self._inserts: list[Edit] = []

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.message.parts if self.message else ()

    def rewrite(self, parts: Iterable[Part], *reasons: str) -> None:
        self.message = (self.message or self.history.recording.messages[self.index]).with_parts(parts)
        self.reasons += reasons

    def remove(self, unwanted: Callable[[Part], bool], reason: str) -> None:
        if any(map(unwanted, self.parts)):
            self.rewrite([part for part in self.parts if not unwanted(part)], reason)

    def drop(self, reason: str) -> None:
        """`reason` is given only if nothing else explains why the message is left with nothing."""
        self.message = None
        self.reasons = self.reasons or [reason]

    def append(self, message: Message, reason: str) -> None:
        self._after.append(message)
        self._inserts.append(Edit("insert", self.index, reason, "repair", message))

    @property
    def opening(self) -> Message | None:
        """The message that the slot opens with, inserted system text aside."""
        return next((message for message in self._before if message.role != "system"), self.message)

    def open_with(self, role: Role, reason: str) -> None:
        """Put a short message of this role ahead of the slot's others."""
        assert self.opening is not None
        self._before.insert(0, new_message(f"{self.opening.id}+bridge", role, BRIDGE))
        self._inserts.append(Edit("insert", self.index, reason, "repair", self._before[0]))

    def bridge(self, check: Check, reason: str) -> None:
        """Open the slot with a short user message, if the one that opens it now fails the check."""
        first = self.opening
        if first is not None and first.role == "assistant" and any(check(first, self.place)):
            self.open_with("user", reason)

    def finished(self) -> tuple[tuple[Message, ...], list[Edit]]:
        """The slot, and every edit that made it."""
        reason = "; ".join(dict.fromkeys(self.reasons))
        if self.message is None:
            dropped = reason and self.history.messages[self.index] is not None
            own = [Edit("drop", self.index, reason, "repair")] if dropped else []
            return tuple(self._before), self._edits + own + self._inserts
        own = [Edit("replace", self.index, reason, "repair", self.message)] if reason else []
        return (*self._before, self.message, *self._after), self._edits + own + self._inserts


Check = Callable[[Message, Position], Iterable[str]]


class Rule(NamedTuple):
    name: str
    providers: Collection[Provider]
    check: Check  # what is wrong with a message, as the rest of a sentence that names it
    mend: Callable[[Rewrite], None]
