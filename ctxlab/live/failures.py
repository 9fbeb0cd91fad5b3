"""A failure of ours is logged, and never fails the user's call."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import TTLCache, cached

from ctxlab.core.errors import CtxlabError

log = logging.getLogger("ctxlab.detector")

REPEAT_SECONDS = 60.0  # a full disk fails every call, and once a minute is enough to hear of it
MAX_REMEMBERED = 100


@cached(TTLCache(MAX_REMEMBERED, REPEAT_SECONDS), lock=threading.Lock())
def warn(message: str, traceback: bool = False) -> None:
    log.warning("%s", message, exc_info=traceback)


@contextmanager
def logged(attempt: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn(f"Context Lab could not {attempt}: {error}", traceback=not isinstance(error, (OSError, CtxlabError)))


def warn_once(message: str, warned: set[str]) -> None:
    """Log a limitation the first time that it is met. `warned` holds the messages logged so far."""
    if message not in warned:
        warned.add(message)
        log.warning("%s", message)
