"""What a restart must know of earlier requests: a number for each, under a hash. No text is kept."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cachetools import LRUCache

from ctxlab.storage.decay import open_private

MAX_EVENTS = 100_000  # a forgotten one costs one cache miss or one refused request
OWNER_ONLY = 0o700
_EVENT = re.compile(r"^(\w+)(?: (\d{1,12})\n|$)", re.MULTILINE)


class EventFile:
    """A number for each request at which something happened. With a `path`, it survives a restart."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._numbers: LRUCache[str, int] = LRUCache(MAX_EVENTS)
        self._lock = threading.Lock()
        with suppress(OSError):
            events = _EVENT.findall(path.read_text("ascii", "replace")) if path else []
            self._numbers.update((key, int(number or 0)) for key, number in events[-MAX_EVENTS:])
            if path and len(events) > 2 * MAX_EVENTS:
                path.write_text("".join(f"{key} {number}\n" for key, number in events[-MAX_EVENTS:]), "ascii")

    def __bool__(self) -> bool:
        return bool(self._numbers)

    def get(self, key: str) -> int | None:
        with self._lock:
            return self._numbers.get(key)

    def find(self, hashes: Sequence[str]) -> dict[int, int]:
        """The numbers for a request with these `prefix_hashes`, by the index of the message that each was noted at."""
        with self._lock:
            return {index: self._numbers[key] for index, key in enumerate(reversed(hashes)) if key in self._numbers}

    def add(self, key: str, number: int) -> None:
        """Raises OSError if the disk fails. This process remembers the number even then."""
        with self._lock:
            self._numbers[key] = number
            if self.path:
                self.path.parent.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
                with open(self.path, "a", encoding="ascii", opener=open_private) as file:
                    file.write(f"\n{key} {number}\n")
