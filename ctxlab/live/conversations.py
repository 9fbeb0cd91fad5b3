"""Tells interleaved conversations apart by what their requests say."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from ctxlab.core.providers.cache_marks import as_string, unmarked
from ctxlab.core.text.json_values import dumps
from ctxlab.core.text.keys import text_key

T = TypeVar("T")

OPENING_MESSAGES = 2  # a system prompt and the task


def _said(record: Any) -> str:
    return dumps(as_string(unmarked(record)[0]))


def prefix_hashes(messages: Sequence[Any]) -> Iterator[str]:
    """A name for the request, then for each shorter one that it could continue. It is the same in every process.

    Only the opening, the length and the last message go into one, so a long history costs no more than a short one.
    A `Pruner` checks the rest for itself.
    """
    opening = [text_key(_said(record)) for record in messages[:OPENING_MESSAGES]]
    for end in range(len(messages), 0, -1):
        yield text_key(*opening[:end], str(end), _said(messages[end - 1]))


class Conversations(Generic[T]):
    """One value for each of the newest `limit` conversations. Safe to share between threads."""

    def __init__(self, limit: int) -> None:
        self._values: LRUCache[tuple[Hashable, str], T] = LRUCache(limit)  # by the place of each one's last request
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._values)

    @contextmanager
    def continued_by(self, messages: Sequence[Any], scope: Hashable, new: Callable[[list[str]], T]) -> Iterator[T]:
        """Lends the value of the conversation, within `scope`, whose last request this one starts with.

        No other request gets that value meanwhile, so one conversation never waits for another. `new` is given all
        the request's `prefix_hashes`.
        """
        tried: list[str] = []
        value: T | None = None
        for place in prefix_hashes(messages):
            tried.append(place)
            with self._lock:
                value = self._values.pop((scope, place), None)
            if value is not None:
                break
        value = new(tried) if value is None else value
        yield value
        with self._lock:
            self._values[scope, tried[0] if tried else ""] = value
