"""A failure of ours is logged, and never fails the user's call."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ctxlab.core.errors import CtxlabError

log = logging.getLogger("ctxlab.detector")

REPEAT_SECONDS = 60.0  # a full disk fails every call, and once a minute is enough to hear of it
MAX_REMEMBERED = 100

_last_logged: dict[str, float] = {}


def warn(message: str, traceback: bool = False) -> None:
    now = time.monotonic()
    if message not in _last_logged or now - _last_logged[message] > REPEAT_SECONDS:
        if len(_last_logged) >= MAX_REMEMBERED:
            _last_logged.clear()
        _last_logged[message] = now
        log.warning("%s", message, exc_info=traceback)


@contextmanager
def logged(attempt: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn(f"Context Lab could not {attempt}: {error}", traceback=not isinstance(error, (OSError, CtxlabError)))
