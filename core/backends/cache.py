"""The cache for embeddings, judgements and summaries. The store offers a lasting one with the same methods."""

from __future__ import annotations

import hashlib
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


def text_key(*texts: str) -> str:
    """A key for one text, or for several in order."""
    digest = hashlib.blake2b(digest_size=16)
    for text in texts:
        data = text.encode("utf-8", "surrogatepass")
        digest.update(len(data).to_bytes(8, "big"))
        digest.update(data)
    return digest.hexdigest()
