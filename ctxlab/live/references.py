"""Puts back the replies that a Responses request only names, as the Vercel AI SDK's do. It is for the record alone."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any

from cachetools import LRUCache

from ctxlab.core.text.json_values import Record, as_dict, as_name, dumps, loads
from ctxlab.live.dialects.base import Arguments

MAX_CHARACTERS = 8_000_000  # of the items kept; a reply that was forgotten is recorded as having left the context


class References:
    def __init__(self) -> None:
        self._items: LRUCache[str, str] = LRUCache(MAX_CHARACTERS, len)
        self._lock = threading.Lock()

    def remember(self, items: Iterable[Record]) -> None:
        for item in items:
            if (id := as_name(item.get("id"))) and len(text := dumps(item)) <= MAX_CHARACTERS:
                with self._lock:
                    self._items[id] = text

    def resolved(self, arguments: Arguments) -> Arguments:
        items = arguments.get("input")
        return arguments | {"input": list(map(self._item, items))} if isinstance(items, list) else arguments

    def _item(self, item: Any) -> Any:
        if as_dict(item).get("type") != "item_reference":
            return item
        with self._lock:
            text = self._items.get(as_name(item.get("id")) or "")
        return loads(text) if text else item
