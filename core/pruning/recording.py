"""The unpruned history."""

from __future__ import annotations

from ctxlab.core.model import Message, Provider
from ctxlab.core.rounds import Rounds
from ctxlab.core.text.tokens import message_tokens


class Recording:
    """A history that only grows."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.messages: list[Message] = []
        self.tokens: list[int] = []
        self.total = 0
        self.rounds = Rounds()
        self.first: int | None = None  # the first message that is not system text
        self.newest_typed: int | None = None

    def add(self, message: Message) -> int:
        """Returns its index."""
        index = len(self.messages)
        self.messages.append(message)
        self.tokens.append(message_tokens(message))
        self.total += self.tokens[index]
        self.rounds.add(message)
        if self.first is None and message.role != "system":
            self.first = index
        if message.typed:
            self.newest_typed = index
        return index
