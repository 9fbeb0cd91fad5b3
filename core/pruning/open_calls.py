"""The calls that are exempt from having exactly one result, straight after them."""

from __future__ import annotations

from collections.abc import Iterable

from ctxlab.core.model import Message, ToolCall, ToolResult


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
