"""Lets new requests past a long pruning.

Threads share Python's lock, so beside one that computes, each of a request's many reads and writes waits its turn.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from ctxlab.core.progress import between_turns

T = TypeVar("T")

LONG_SECONDS = 0.03  # of CPU; a request that continues a known history takes a tenth of that
BUSY_SECONDS = 0.02  # for so long after a request has moved on, more of its work is expected
PAUSE = 4  # times as long as the turn before it took, so a long pruning keeps a fifth of its speed


class GivingWay:
    def __init__(self) -> None:
        self._moved = 0.0

    def note_progress(self) -> None:
        self._moved = time.monotonic()

    def run(self, work: Callable[[], T]) -> T:
        started, last = time.thread_time(), time.monotonic()

        def pause() -> None:
            nonlocal last
            now = time.monotonic()
            if time.thread_time() - started > LONG_SECONDS and self._moved > last - BUSY_SECONDS:
                time.sleep(PAUSE * min(now - last, BUSY_SECONDS))
            last = time.monotonic()

        between_turns.set(pause)
        return work()
