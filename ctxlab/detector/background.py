"""Work that runs off the caller's thread, and that the program waits for when it ends."""

from __future__ import annotations

import atexit
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
import os
import threading
import time
import weakref
from collections.abc import Callable

from ctxlab.live.failures import logged
from ctxlab.live.streams import finish_open_streams

# Loading a model and embedding compete with the app for the interpreter, so they wait for a lull in its calls.
LULL_SECONDS = 0.2  # shorter than any reply from a real model

_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


class Worker:
    """Runs `work` at the first lull after a `wake`, or else after `patience` seconds.

    Its thread lives only while there is work. `work` must not raise.
    """

    def __init__(self, work: Callable[[], None], patience: float) -> None:
        self._work, self._patience = work, patience
        self._reset()
        _workers.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._asked = self._done = self._awaited = 0

    def wake(self) -> None:
        with self._changed:
            self._asked += 1
            if self._thread is None:
                thread = threading.Thread(target=self._run, name="ctxlab-detector", daemon=False)
                thread.start()
                self._thread = thread

    def wait(self) -> None:
        """Return once the work asked for so far is done."""
        with self._changed:
            if self._thread is not threading.current_thread():  # a callback may ask for a check
                wanted = self._awaited = self._asked
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._done >= wanted or self._thread is None)

    def _run(self) -> None:
        while True:
            with self._changed:
                asked, deadline = 0, time.monotonic() + self._patience
                while asked != self._asked and time.monotonic() < deadline:
                    asked = self._asked
                    self._changed.wait_for(lambda: self._awaited > self._done, LULL_SECONDS)
                asked = self._asked
            finished = False
            try:
                self._work()
                finished = True
            finally:
                with self._changed:
                    self._done = asked
                    if idle := asked == self._asked or not finished:
                        self._thread = None
                    self._changed.notify_all()
            if idle:
                return


def _at_exit() -> None:
    """Wait for every worker, while a model can still be loaded.

    Loading one takes a thread pool, and `concurrent.futures` refuses new work from its own exit hooks on, which run
    before those of `atexit`. Hooks run last in, first out, so this one is registered as theirs are, after them.
    """
    with logged("record the streams that were still open"):
        finish_open_streams()
    for worker in list(_workers):
        worker.wait()


def _after_fork() -> None:
    for worker in _workers:
        worker._reset()


try:
    threading._register_atexit(_at_exit)  # type: ignore[attr-defined]
except (AttributeError, RuntimeError):
    atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
