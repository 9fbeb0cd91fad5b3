"""Server-sent events, as bytes in and JSON objects out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ctxlab.core.text.json_values import Record, loads

_END = re.compile(rb"\r?\n\r?\n")
_LONGEST_END = 4
_USERS_DATA = ("input", "args")  # a tool's arguments, in which a null means something


class EventReader:
    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, Record | None]]:
        """The chunk in pieces, each with the event that it completes."""
        while chunk:
            tail = bytes(self._held[1 - _LONGEST_END :])
            found = _END.search(tail + chunk)
            cut = found.end() - len(tail) if found else len(chunk)
            piece, chunk = chunk[:cut], chunk[cut:]
            self._held += piece
            event = None
            if found:
                event, self._held = _event(bytes(self._held)), bytearray()
            yield piece, event


def events_in(body: bytes) -> list[Record]:
    return [event for block in _END.split(body) if (event := _event(block))]


def _event(block: bytes) -> Record | None:
    data = b"\n".join(line[5:] for line in block.splitlines() if line.startswith(b"data:"))
    try:
        event = without_nulls(loads(data))
    except ValueError:  # a comment, [DONE], or an event that was cut off
        return None
    return event if isinstance(event, dict) else None


def without_nulls(value: Any) -> Any:
    """Servers differ in whether they leave a field out or make it null."""
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: item if key in _USERS_DATA else without_nulls(item) for key, item in value.items() if item is not None}
