"""Keeps Python's cycle collector out of the way. JSON has no cycles, and searching a large log for them is slow."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    collecting = gc.isenabled()
    if collecting:  # only the thread that will turn it back on may turn it off
        gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
