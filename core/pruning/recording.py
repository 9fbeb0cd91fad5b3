"""The unpruned history, and which of its messages no strategy may cut."""

from __future__ import annotations

from collections.abc import Collection

from ctxlab.core.model import Message, Provider, Thinking
from ctxlab.core.rounds import Rounds
from ctxlab.core.text.tokens import message_tokens


class Recording:
    """A history that only grows."""

    def __init__(self, provider: Provider, pins: Collection[str] = ()) -> None:
        self.provider = provider
        self.pins = set(pins)
        self.messages: list[Message] = []
        self.tokens: list[int] = []
        self.total = 0
        self.rounds = Rounds()
        self.first: int | None = None  # the first message that is not system text
        self.newest_typed: int | None = None
        self.signed: list[int] = []  # the messages with signed thinking
        self.loop_start = 0  # where the tool loop now running began
        self._conversation = False
        self._lasting: dict[int, str] = {}
        self._passing: dict[int, str] = {}

    def add(self, message: Message) -> None:
        index = len(self.messages)
        self.messages.append(message)
        self.tokens.append(tokens := message_tokens(message))
        self.total += tokens
        self.rounds.add(message)
        self._conversation |= message.author in ("person", "model")
        if message.role == "system":
            self._lasting[index] = "system text is always kept"
        elif self.first is None:
            self.first = index
        if message.pinned or message.id in self.pins:
            self._protect(self._lasting, index, "it is pinned")
        if message.role == "user":
            if message.author == "person":
                self.newest_typed = index
            if index not in self.rounds.origins:
                self.loop_start = index
        elif any(type(part) is Thinking and part.signed for part in message.parts):
            self.signed.append(index)

    def protection(self, index: int) -> str | None:
        """Why message `index` outlives every strategy, or None."""
        return self._lasting.get(index) or self._passing.get(index)

    def renew_protection(self, kept: Collection[int] = ()) -> set[int]:
        """Move the protection of the newest messages along. Returns the indices for which it changed."""
        passing: dict[int, str] = {}
        for index in kept:
            self._protect(passing, index, "it is kept by hand")
        if self._conversation:  # a list of retrieved chunks has no newest
            self._protect(passing, len(self.messages) - 1, "it is the newest message")
        if self.newest_typed is not None:
            self._protect(passing, self.newest_typed, "it is the newest message that a person typed")
        for call in {self.rounds.newest, self.rounds.newest_whole}:
            if call is not None:
                passing.update(dict.fromkeys(self.rounds.members(call), "it is in the newest tool round"))
        changed = passing.keys() ^ self._passing.keys()
        self._passing = passing
        return changed

    def _protect(self, reasons: dict[int, str], index: int, reason: str) -> None:
        reasons[index] = reason
        for link in self.rounds.origins.get(index, ()):
            reasons.setdefault(link.call, "its result is protected")

    @property
    def thinking_in_loop(self) -> bool:
        """Whether the history ends inside a tool loop that has produced signed thinking."""
        last = len(self.messages) - 1
        in_loop = last in self.rounds.origins or last in self.rounds.answers
        return in_loop and bool(self.signed) and self.signed[-1] >= self.loop_start
