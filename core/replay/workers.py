"""A pool of processes that stop with their parent, and print nothing when the user presses Ctrl-C."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection


@contextmanager
def worker_pool(size: int) -> Iterator[ProcessPoolExecutor]:
    """Leaving it early ends the workers, where `shutdown` alone would wait for their tasks."""
    context = multiprocessing.get_context("spawn")
    lifeline, holder = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(size, context, _watch, (lifeline,))
    with lifeline, holder:
        try:
            yield pool
        except BaseException:
            holder.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Around `submit`. A worker started within it inherits the mask, and so ignores Ctrl-C even as it imports."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _watch(lifeline: Connection) -> None:
    def wait() -> None:
        with suppress(EOFError, OSError):  # the parent closed its end, or was killed
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
