"""Tells interleaved conversations apart by what their requests say."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Generic, TypeVar

from cachetools import LRUCache

from ctxlab.storage.journal_index import Sent

T = TypeVar("T")


class Conversations(Generic[T]):
    """One value for each of the newest `limit` conversations. Safe to share between threads."""

    def __init__(self, limit: int) -> None:
        self._values: LRUCache[int, T] = LRUCache(limit)  # by the hash of each conversation's last request
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._values)

    @contextmanager
    def continued_by(self, request: Sequence[Sent], scope: Hashable, new: Callable[[], T]) -> Iterator[T]:
        """Lends the value of the conversation, within `scope`, whose last request this one starts with.

        No other request gets that value meanwhile, so one conversation never waits for another.
        """
        prefixes = list(accumulate(request, lambda before, sent: hash((before, sent.key)), initial=hash(scope)))
        with self._lock:
            known = next((prefix for prefix in reversed(prefixes) if prefix in self._values), None)
            value = new() if known is None else self._values.pop(known)
        yield value
        with self._lock:
            self._values[prefixes[-1]] = value
