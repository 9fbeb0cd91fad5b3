"""The cache for embeddings, judgements and summaries. The store offers a lasting one with the same methods."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Protocol


class Cache(Protocol):
    """Bytes by namespace (the model and its settings) and key (a hash of the text). Safe across threads."""

    def get_many(self, namespace: str, keys: Sequence[str]) -> dict[str, bytes]: ...

    def put_many(self, namespace: str, items: Mapping[str, bytes]) -> None: ...


class MemoryCache:
    """A cache that lasts as long as its owner."""

    def __init__(self) -> None:
        self._items: dict[tuple[str, str], bytes] = {}

    def get_many(self, namespace: str, keys: Sequence[str]) -> dict[str, bytes]:
        return {key: self._items[namespace, key] for key in keys if (namespace, key) in self._items}

    def put_many(self, namespace: str, items: Mapping[str, bytes]) -> None:
        self._items.update({(namespace, key): value for key, value in items.items()})


class RecentCache:
    """A cache of bounded size, for an app that runs for months."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._items: dict[tuple[str, str], bytes] = {}
        self._lock = threading.Lock()

    def get_many(self, namespace: str, keys: Sequence[str]) -> dict[str, bytes]:
        with self._lock:
            found = {key: self._items.pop((namespace, key)) for key in keys if (namespace, key) in self._items}
        self.put_many(namespace, found)
        return found

    def put_many(self, namespace: str, items: Mapping[str, bytes]) -> None:
        with self._lock:
            self._items.update({(namespace, key): value for key, value in items.items()})
            while len(self._items) > self._size:
                del self._items[next(iter(self._items))]
