"""When conversations paused for so long that a provider's cache may have expired."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from ctxlab.core.billing.prompt_cache import FIVE_MINUTES
from ctxlab.live.conversations import prefix_hashes
from ctxlab.live.failures import logged
from ctxlab.storage.decay import open_private

MAX_PAUSES = 100_000  # the newest; a conversation whose pause was forgotten may lose its cache once
_ENTRY = re.compile(r"^(\w+) (\d{1,12})\n", re.MULTILINE)


@dataclass
class Clock:
    """One conversation's. Only its long pauses move it."""

    pauses: dict[int, int] = field(default_factory=dict)  # seconds, by the index of the message that ended each
    last_request: float | None = None


class Pauses:
    """What is sent depends on them, so they are kept in a file, and one that could not be written does not count."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seconds: LRUCache[str, int] = LRUCache(MAX_PAUSES)  # by the place of the request that ended each
        self._lock = threading.Lock()
        with suppress(OSError):
            self._seconds.update((place, int(gap)) for place, gap in _ENTRY.findall(path.read_text("ascii", "replace")))

    def clock_of(self, earlier: Sequence[str]) -> Clock:
        """For a conversation with these `prefix_hashes`."""
        with self._lock:
            found = enumerate(reversed(earlier))
            return Clock({index: self._seconds[place] for index, place in found if place in self._seconds})

    def times(self, clock: Clock, messages: Sequence[Any]) -> list[float]:
        """Counts a request that is made now, and gives a time for each of its messages."""
        now, before = time.time(), clock.last_request
        clock.last_request = now
        if messages and before is not None and (seconds := round(now - before)) > FIVE_MINUTES:
            place = next(prefix_hashes(messages))
            with logged(f"write {self._path}"), self._lock:
                with open(self._path, "a", encoding="ascii", opener=open_private) as file:
                    file.write(f"\n{place} {seconds}\n")
                self._seconds[place] = clock.pauses[len(messages) - 1] = seconds
        steps = [0.0] * len(messages)
        for index, seconds in clock.pauses.items():
            steps[index] = seconds
        return list(accumulate(steps))
