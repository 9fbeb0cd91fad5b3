"""A pruned request as a list like the caller's, written only where it was edited."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import compress
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Message
from ctxlab.core.providers.base import records_of
from ctxlab.core.providers.cache_marks import split_marks, with_mark
from ctxlab.core.providers.registry import CHAT, PROVIDERS
from ctxlab.core.pruning.list_reader import ListReader, copied
from ctxlab.core.pruning.request import Request


class ListWriter:
    """Records that are not edited come back as the caller's own objects."""

    def __init__(self, request: Request, reader: ListReader) -> None:
        self._request, self._reader = request, reader
        self._written: dict[int, list[Any]] = {}  # the records of each edited slot; an int is one of the caller's
        self._handed: dict[int, list[Any]] = {}  # the copies of those that the caller has been given

    def write(self, given: list[Any], changed: Iterable[int]) -> list[Any]:
        request, reader, offset = self._request, self._reader, self._request.index_offset
        if self._handed != self._written:  # the caller changed a dict that we made, say to add cache_control
            self._handed = copied(self._written)
        for index in {*changed, *(record + offset for record in reader.respelled)}:
            if index >= offset:
                self._rewrite(index)
        if not self._written and request.count == len(request.slots):
            return list(given)
        records: list[Any] = []
        slots: list[int] = []  # that each of the records stands in
        start, one_each = offset, reader.api.one_record_each
        for stop in [*sorted(self._handed), len(request.slots)] if one_each else range(offset, len(request.slots) + 1):
            if one_each:  # the run of slots before this one is as given
                records += compress(given[start - offset : stop - offset], request.live[start:stop])
                slots += compress(range(start, stop), request.live[start:stop]) if reader.marks else ()
            if stop < len(request.slots) and request.live[stop]:
                own = self._handed.get(stop)
                own = self._placed(reader.messages[stop - offset].raw) if own is None else own
                records += [given[record] if type(record) is int else record for record in own]
                slots += [stop] * (len(records) - len(slots)) if reader.marks else ()
            start = stop + 1
        self._carry_marks(given, records, slots)
        return reader.api.gather(records)

    def _rewrite(self, index: int) -> None:
        request = self._request
        if not request.slots[index] or request.as_recorded(index):
            self._written.pop(index, None)
            self._handed.pop(index, None)
            return
        records = [record for message in request.slots[index] for record in self._records(message, index)]
        self._written[index] = self._placed(records)
        self._handed[index] = copied(self._written[index])

    def _records(self, message: Message, index: int) -> list[Any]:
        recording, reader = self._request.recording, self._reader
        recorded = recording.messages[index]
        current = reader.messages[index - self._request.index_offset]  # the app may have respelled its record since
        if message is recorded:
            return records_of(current)
        if message.raw is recorded.raw:
            message = replace(message, raw=current.raw)
        calls = recording.messages[recording.rounds.starts[index]].calls
        api = PROVIDERS[recording.provider] if reader.api is CHAT else reader.api  # plain chat has two dialects
        return api.write(message, {call.id: call.name for call in calls})

    def _placed(self, records: list[Any]) -> list[Any]:
        """The records, with the index of the caller's in place of each that is an unchanged copy."""
        return [self._reader.places.get(id(record), record) for record in records]

    def _carry_marks(self, given: list[Any], records: list[Any], slots: list[int]) -> None:
        """Put each cache mark on what its record became, or else on the nearest record before it, or else after."""
        own = set(map(id, records)) if self._reader.marks else set()
        for index, marks in self._reader.marks.items():
            if id(given[index]) in own or not records:
                continue
            slot = self._reader.holding(index)[-1] + self._request.index_offset
            end = bisect_right(slots, slot)
            edited = bisect_left(slots, slot) < end
            for place in (*reversed(range(end)), *range(end, len(records))):
                if split_marks(records[place])[1]:  # that one will do, and there are never more marks than were given
                    break
                moved = marks if edited else [marks[-1]._replace(block=None if marks[-1].block is None else -1)]
                record = records[place]
                for mark in moved:
                    record = record and with_mark(record, mark)
                if record:
                    records[place] = record
                    break
