"""A caller's chat dicts from one call to the next: read only where they changed, and written only where edited."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from ctxlab.core.formats.wire.chat import write_message
from ctxlab.core.formats.wire.chat_reading import provider_hint, read_message
from ctxlab.core.model import Message, Provider
from ctxlab.core.pruning.request import Request


class DictReader:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._copies: list[Any] = []  # of the dicts last given, so that an edit in place shows
        self._hints: list[Provider | None] = []

    @property
    def provider(self) -> Provider | None:
        """Whose dialect the dicts are in, if any of them shows it."""
        return next(filter(None, self._hints), None)

    def update(self, given: list[Any]) -> bool:
        """Returns whether the list has only grown since the last time."""
        same = len(self._copies)
        only_grew = given[:same] == self._copies
        if not only_grew:
            pairs = enumerate(zip(given, self._copies, strict=False))
            same = next((index for index, (new, old) in pairs if new != old), len(given))
            del self._copies[same:], self.messages[same:], self._hints[same:]
        for index in range(same, len(given)):
            copy = copied(given[index])
            self.messages.append(read_message(copy, str(index)))
            self._copies.append(copy)
            self._hints.append(provider_hint(copy))
        return only_grew


class DictWriter:
    """Messages that are not edited come back as the caller's own objects."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._written: dict[int, list[Any]] = {}  # the dicts of each edited slot; None stands for the caller's own
        self._handed: dict[int, list[Any]] = {}  # the copies of those that the caller has been given

    def write(self, given: list[Any], changed: Sequence[int]) -> list[Any]:
        request, offset = self._request, self._request.index_offset
        if self._handed != self._written:  # the caller changed a dict that we made, say to add cache_control
            self._handed = copied(self._written)
        for index in changed:
            self._rewrite(index)
        records = []
        for index in request.live_indices():
            if index < offset:
                continue
            if index in self._handed:
                records += [given[index - offset] if record is None else record for record in self._handed[index]]
            else:
                records.append(given[index - offset])
        return records

    def _rewrite(self, index: int) -> None:
        request = self._request
        if not request.slots[index] or request.as_recorded(index):
            self._written.pop(index, None)
            self._handed.pop(index, None)
            return
        records: list[Any] = []
        for message in request.slots[index]:
            own = message is request.recording.messages[index]
            records += [None] if own else write_message(message, request.recording.provider)
        self._written[index], self._handed[index] = records, copied(records)


def copied(value: Any) -> Any:
    """A deep copy that shares strings, so that comparing it with an unchanged original is a check of identities."""
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) is str else copied(item) for key, item in value.items()}
    if kind is list:
        return [copied(item) for item in value]
    return value if value is None or kind in (str, int, float, bool) else deepcopy(value)
