"""A caller's list of messages from one call to the next, read only where it changed."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from copy import deepcopy
from itertools import compress, count
from operator import ne
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Message, Provider
from ctxlab.core.providers.authors import with_text_results
from ctxlab.core.providers.base import ProviderApi, position
from ctxlab.core.providers.cache_marks import CacheMark, as_string, split_marks
from ctxlab.core.providers.registry import CHAT, detect_api


class ListReader:
    """In some APIs several records make one message, or one record several."""

    def __init__(self) -> None:
        self.api = CHAT
        self._detected: ProviderApi | None = None
        self.messages: list[Message] = []
        self.starts: list[int] = []  # the index of each message's first record
        self.copies: list[Any] = []  # of the records last given, less their cache marks, so that an edit in place shows
        self.places: dict[int, int] = {}  # the index of each copy, by its id()
        self.marks: dict[int, list[CacheMark]] = {}  # by the index of their record
        self.respelled: list[int] = []  # the records that say the same as in the last call, in another spelling
        self._times: list[float | None] = []  # of the records, as far as they were given
        self._hints: list[Provider | None] = []  # by message

    @property
    def provider(self) -> Provider | None:
        """Whose rules the list must meet, if any of it shows that."""
        return next(filter(None, self._hints), self.api.default_rules)

    def holding(self, record: int) -> range:
        """The messages that were read from this record."""
        end = bisect_right(self.starts, record)
        return range(bisect_left(self.starts, self.starts[end - 1]), end)

    def update(self, given: list[Any], api: ProviderApi | None, times: Sequence[float | None] = ()) -> bool:
        """Read the list, in `api` if that is known. Returns whether it has only grown, its cache marks aside."""
        self.marks, self.respelled = {}, []
        same = self._same(given)
        times, before = list(times), self._times
        if times[:same] != before[:same]:
            same = next((n for n, (new, old) in enumerate(zip(times, before, strict=False)) if new != old), 0)
        self._times = times
        only_grew = same == len(self.copies)
        if api is None:
            self._detected = (self._detected or detect_api(given[same:])) if only_grew else detect_api(given)
            api = self._detected or CHAT
        if api is not self.api:
            self.api, self.marks, self.respelled, same, only_grew = api, {}, [], 0, False
        for copy in self.copies[same:]:
            self.places.pop(id(copy), None)
        del self.copies[same:]
        for index in range(same, len(given)):
            record, marks = split_marks(given[index])
            if marks:
                self.marks[index] = marks
            self.copies.append(copy := copied(record))
            self.places[id(copy)] = index
        return self._read(same) and only_grew

    def _same(self, given: list[Any]) -> int:
        """How many of the first records say what they said before."""
        if given[: len(self.copies)] == self.copies:
            return len(self.copies)
        for index in list(compress(count(), map(ne, given, self.copies))):
            record, marks = split_marks(given[index])
            if record != self.copies[index]:
                if as_string(record) != as_string(self.copies[index]):
                    return index
                if self.api.one_record_each:
                    del self.places[id(self.copies[index])]
                    self.copies[index] = copy = copied(record)
                    self.places[id(copy)] = index
                    self.messages[index] = replace(self.messages[index], raw=self.api.read([copy], index)[0].raw)
                    self.respelled.append(index)
            if marks:
                self.marks[index] = marks
        return min(len(given), len(self.copies))

    def _read(self, start: int) -> bool:
        """Read the records from `start` on. Returns whether the messages before it stay as they were."""
        keep = bisect_left(self.starts, start)
        again = keep
        if not self.api.one_record_each:  # the last reply may go on in the new records, and results need its calls
            reply = next((n for n in reversed(range(keep)) if self.messages[n].is_reply), 0)
            start = self.starts[reply] if keep else 0
            again = bisect_left(self.starts, start)
        old = self.messages[again:keep]
        del self.messages[again:]
        new = with_text_results(self.api.read(self.copies[start:], start), self.messages)
        if self._times:
            new = [replace(message, time=self._times[position(message)]) for message in new]
        stays = new[: len(old)] == old
        self.messages += old + new[len(old) :] if stays else new
        self.starts[again:] = map(position, new)
        self._hints[again:] = map(self.api.rules_hint, new)
        return stays


def copied(value: Any) -> Any:
    """A deep copy that shares strings, so that comparing it with an unchanged original is a check of identities."""
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) is str else copied(item) for key, item in value.items()}
    if kind is list:
        return [copied(item) for item in value]
    return value if value is None or kind in (str, int, float, bool) else deepcopy(value)
