"""Logs: sequences of records of which some are messages, or pieces of one, and the rest are bookkeeping.

A log's `Message.raw` is the list of the message's records. Its `Session.raw` has a slot for each record of the file:
the id of the message that holds it, or else the record itself. A slot `[id]` marks a message with no line of its own.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import MALFORMED, Source
from ctxlab.core.formats.readers.shared.base import make_session
from ctxlab.core.model import Compaction, Message, Part, Session
from ctxlab.core.providers.responses import item_message, read_item
from ctxlab.core.text.json_values import Record


class Log:
    """Builds one session. A format's subclass says what each record means."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.messages: list[Message] = []
        self.compactions: list[Compaction] = []
        self.slots: list[Any] = []
        self.ids: set[str] = set()
        self._taken = False

    def take(self, record: Record) -> None:
        """Read one record. Unless it goes into a message, it is kept as bookkeeping."""
        raise NotImplementedError

    def feed(self, records: Iterable[Any]) -> None:
        for record in records:
            self._taken = False
            try:
                if not isinstance(record, dict):
                    raise FormatError("A record is not a JSON object.")
                self.take(record)
            except MALFORMED as error:
                self.source.reject(error)
            if not self._taken and isinstance(record, dict):
                self.slots.append(record)

    def add(self, message: Message, *, at: int | None = None, derived: bool = False) -> int:
        """Add a message that holds the current record or, if `derived`, one that was only found inside it."""
        while message.id in self.ids:
            message = replace(message, id=f"{message.id}~{len(self.slots)}")
        self.ids.add(message.id)
        at = len(self.messages) if at is None else at
        self.messages.insert(at, message)
        self.slots.append([message.id] if derived else message.id)
        if not derived:
            self._taken = True
        return at

    def extend(self, index: int, record: Record, parts: Iterable[Part], **fields: Any) -> None:
        """Add the current record to a message that an earlier one began."""
        message = self.messages[index]
        self.messages[index] = replace(message, parts=(*message.parts, *parts), raw=[*message.raw, record], **fields)
        self.slots.append(message.id)
        self._taken = True

    def live(self, end: int) -> list[int]:
        """The indices of the messages that were in the context before message `end`."""
        for compaction in reversed(self.compactions):
            if compaction.at <= end and compaction.kept is not None:
                return [*compaction.kept, *range(compaction.at, end)]
        return list(range(end))

    def compact(self, kept: Iterable[int], tokens_before: int | None = None) -> None:
        """From here on, the context holds only these of the messages so far."""
        self.compactions.append(Compaction(len(self.messages), tuple(kept), (), tokens_before))

    def undo(self, kept: Iterable[int]) -> None:
        """The user went back to where the context held only these messages."""
        self.compactions.append(Compaction(len(self.messages), tuple(kept), undo=True))

    def session(self, format: str, id: str, title: Any = None, **fields: Any) -> Session:
        compactions = tuple(self.compactions)
        return make_session(
            self.source, format, id, self.messages, title, compactions=compactions, raw=self.slots, **fields
        )


def unknown_type(kind: Any) -> FormatError:
    """For a line that holds a message, but whose type says nothing known. Other such lines are only bookkeeping."""
    named = "no type" if kind is None else f"the unknown type {str(kind)[:40]!r}"
    return FormatError(f"A line holds a message, but has {named}.")


def recorded_ids(session: Session) -> set[str]:
    """The ids of the messages that the log held when it was read."""
    slots = session.raw if isinstance(session.raw, list) else []
    return {slot if isinstance(slot, str) else slot[0] for slot in slots if not isinstance(slot, dict)}


def source_records(session: Session) -> list[Record] | None:
    """The log's records as they were read, or None if the session has been changed since."""
    slots = session.raw if isinstance(session.raw, list) else []
    if recorded_ids(session) != {message.id for message in session.messages} or any(
        message.edited or message.raw is None for message in session.messages
    ):
        return None
    records = {message.id: iter(message.raw) for message in session.messages}
    return [next(records[slot]) if isinstance(slot, str) else slot for slot in slots if not isinstance(slot, list)]


def interleave(
    session: Session, messages: Iterable[Message], outlives: Callable[[Record], bool]
) -> Iterator[Message | Record]:
    """These messages with the log's bookkeeping between them.

    A record goes with the message before it. Where that message is gone, it stays only if it `outlives` it.
    """
    messages = list(messages)
    trailing: dict[str | None, list[Record]] = {None: []}
    last = trailing[None]
    for slot in session.raw if isinstance(session.raw, list) else []:
        if isinstance(slot, dict):
            last.append(slot)
        elif isinstance(slot, str):
            last = trailing.setdefault(slot, [])
    position = {id: index for index, id in enumerate(trailing)}
    present = {message.id for message in messages}
    gone = deque(id for id in trailing if id is not None and id not in present)
    yield from trailing[None]
    for message in messages:
        while gone and position[gone[0]] < position.get(message.id, 0):
            yield from filter(outlives, trailing[gone.popleft()])
        yield message
        yield from trailing.get(message.id, [])
    for id in gone:
        yield from filter(outlives, trailing[id])


def own_records(message: Message) -> list[Record]:
    """The records of a message that was read from a log; none for one that was added."""
    return message.raw if isinstance(message.raw, list) else []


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
