"""Logs of Responses items, which Codex writes too."""

from __future__ import annotations

from ctxlab.core.formats.readers.shared.log import Log
from ctxlab.core.providers.responses import item_message, read_item
from ctxlab.core.text.json_values import Record


class ItemLog(Log):
    """A log whose messages are items."""

    reply: int | None = None  # the reply that the model's next item belongs to

    def add_item(self, item: Record, record: Record, time: float | None = None, model: str | None = None) -> None:
        message = item_message(str(len(self.slots)), item, record, time, model)
        if message.is_reply and self.reply is not None:
            self.extend(self.reply, record, read_item(item, len(self.messages[self.reply].parts))[1])
        else:
            index = self.add(message)
            self.reply = index if message.is_reply else None
