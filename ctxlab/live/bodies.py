"""Request bodies as JSON. Most of one repeats the last of its conversation, and is not parsed or written again."""

from __future__ import annotations

import json
import threading
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache
from msgspec import Raw

from ctxlab.core.errors import FormatError
from ctxlab.core.text.json_values import loads
from ctxlab.live.conversations import OPENING_MESSAGES
from ctxlab.live.dialects.base import Arguments

MAX_BYTES = 32 * 2**20  # of the bodies kept
LEAST_BYTES = 2**20  # what each counts as, which bounds their number too

_split = msgspec.json.Decoder(dict[str, list[Raw] | dict[str, Any] | str | int | float | bool | None]).decode


class Body(NamedTuple):
    arguments: Arguments  # they share their messages with other requests, so nothing in them may be changed
    lists: dict[str, list[Raw]]  # each list among them, as the bytes of its items
    size: int

    def rewritten(self, arguments: Arguments) -> bytes:
        """The body for these arguments, in which each message that was not edited keeps its bytes."""
        spelled = dict(arguments)
        for key, raws in self.lists.items():
            own = dict(zip(map(id, self.arguments[key]), raws, strict=True))
            spelled[key] = [own.get(id(item), item) for item in arguments[key]]
        if self.lists:
            with suppress(UnicodeEncodeError):
                return msgspec.json.encode(spelled)
        return json.dumps(arguments, separators=(",", ":")).encode()


class Bodies:
    def __init__(self) -> None:
        self._last: LRUCache[int, Body] = LRUCache(MAX_BYTES, lambda body: min(max(body.size, LEAST_BYTES), MAX_BYTES))
        self._lock = threading.Lock()

    def parse(self, data: bytes) -> Body:
        with suppress(ValueError, RecursionError):
            return self._reusing(_split(data), len(data))
        with suppress(ValueError, RecursionError):  # this parser also takes half a character, and NaN
            if isinstance(arguments := loads(data), dict):
                return Body(arguments, {}, len(data))
        raise FormatError("its body is not a JSON object.")

    def _reusing(self, fields: dict[str, Any], size: int) -> Body:
        lists = {key: value for key, value in fields.items() if type(value) is list}
        opening = hash(tuple(map(bytes, (lists.get("messages") or lists.get("input") or [])[:OPENING_MESSAGES])))
        with self._lock:
            last = self._last.get(opening)
        for key, raws in lists.items():
            old, parsed = (last.lists[key], last.arguments[key]) if last and key in last.lists else ([], [])
            fields[key] = [parsed[n] if n < len(old) and raw == old[n] else _item(raw) for n, raw in enumerate(raws)]
        with self._lock:
            self._last[opening] = body = Body(fields, lists, size)
        return body


def _item(raw: Raw) -> Any:
    return loads(bytes(raw))
