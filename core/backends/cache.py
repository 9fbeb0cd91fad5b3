"""The cache for embeddings, judgements and summaries. The store offers a lasting one with the same methods."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Protocol

from cachetools import LRUCache

DEFAULT_BYTES = 128 * 2**20  # 70,000 vectors of the default model, which is several very long sessions
ENTRY_BYTES = 300  # about what a key and its bookkeeping take; a judgement's own value is far smaller
_LOCK = threading.Lock()  # one for all caches, so that what holds a cache can be copied and pickled


class Cache(Protocol):
    """Bytes by namespace (the model and its settings) and key (a hash of the text). Safe across threads."""

    def get_many(self, namespace: str, keys: Sequence[str]) -> dict[str, bytes]: ...

    def put_many(self, namespace: str, items: Mapping[str, bytes]) -> None: ...


class MemoryCache:
    """Keeps the most recently used values, up to `max_bytes`."""

    def __init__(self, max_bytes: int = DEFAULT_BYTES) -> None:
        self._items: LRUCache[tuple[str, str], bytes] = LRUCache(max_bytes, _size)

    def get_many(self, namespace: str, keys: Sequence[str]) -> dict[str, bytes]:
        with _LOCK:
            return {key: self._items[namespace, key] for key in keys if (namespace, key) in self._items}

    def put_many(self, namespace: str, items: Mapping[str, bytes]) -> None:
        with _LOCK:
            self._items.update({(namespace, key): value for key, value in items.items()})


def _size(value: bytes) -> int:
    return len(value) + ENTRY_BYTES
