"""The unpruned history."""

from __future__ import annotations

from ctxlab.core.model import Message, Provider, Text, ToolCall, ToolResult
from ctxlab.core.rounds import OpenCalls, Rounds
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.tool_calls import Action, call_in_text


class Recording:
    """A history that only grows."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.messages: list[Message] = []
        self.tokens: list[int] = []
        self.total = 0
        self.rounds = Rounds()
        self.first: int | None = None  # the first message that is not system text
        self.loop_start = 0  # the newest user message that answers no call
        self.newest_typed: int | None = None
        self.newest_answer: int | None = None  # the newest message with a person's words inside a result
        self.answered: set[int] = set()  # the first index of each round that holds such words
        self.open_calls = OpenCalls()

    def add(self, message: Message) -> int:
        """Returns its index."""
        index = len(self.messages)
        self.messages.append(message)
        self.tokens.append(message_tokens(message))
        self.total += self.tokens[index]
        self.rounds.add(message)
        self.open_calls.add(message)
        if self.first is None and message.role != "system":
            self.first = index
        if message.role == "user" and index not in self.rounds.origins:
            self.loop_start = index
        if message.typed:
            self.newest_typed = index
        if message.holds_answer:
            self.newest_answer = index
            self.answered.add(self.rounds.starts[index])
        return index

    def action_behind(self, index: int, output: Text | ToolResult) -> Action:
        """The call that gave this output of message `index`, with the output. A call that is missing has no name."""
        if isinstance(output, ToolResult):
            origin = self.rounds.call_of(self.messages, index, output.call_id)
            return Action(origin[1] if origin else ToolCall("", "", ""), output)
        call = call_in_text(self.messages[index - 1]) if index and self.messages[index - 1].is_reply else None
        return Action(call or ToolCall("", "", ""), ToolResult("", output.text))

    def is_inner_system(self, index: int) -> bool:
        """Whether it is system text inside the conversation, for a provider that allows that only in some places."""
        inside = self.first is not None and index > self.first
        return inside and self.provider == "anthropic" and self.messages[index].role == "system"
