"""A lock that keeps other threads and processes from writing a file."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

LOCK_SECONDS = 5.0  # a writer holds the lock for about a millisecond, so after this long it is stuck
POLL_SECONDS = 0.002


class WriteLock:
    def __init__(self, guarded: Path) -> None:
        self._path = guarded.with_name(f".{guarded.name}.lock")
        self._own = threading.local()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Raises `OSError`, as does a time-out."""
        if getattr(self._own, "process", None) != os.getpid():  # a forked child needs a lock of its own
            self._own.process, self._own.lock = os.getpid(), FileLock(self._path)
        with self._own.lock.acquire(LOCK_SECONDS, POLL_SECONDS):
            yield
