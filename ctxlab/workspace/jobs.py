"""Background work that a page can follow and cancel."""

from __future__ import annotations

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from queue import LifoQueue
from typing import Any, Generic, Literal, TypeVar, cast, get_args
from weakref import WeakSet

from ctxlab.core.errors import CancelledError, CtxlabError
from ctxlab.core.progress import Progress

T = TypeVar("T")
Lane = Literal[
    "models", "replay", "batch", "import", "index", "live", "costs", "trouble", "counts", "llm", "llm batch", "verify"
]
LLM_LANES: tuple[Lane, ...] = ("llm", "llm batch", "verify")  # all work that may send text to a provider

# Separate lanes, so that a replay never waits for a model, the open session for a batch, or local work for an LLM.
WORKERS: dict[Lane, int] = dict.fromkeys(get_args(Lane), 1) | {"models": 2, "replay": 2, "llm": 2}
CLOSING_SECONDS = 2.0  # work stops at its next report of progress; loading a model makes none, and is not waited for
REMEMBERED = 48  # finished jobs double as the cache of their results


def unexpected(label: str, error: Exception) -> str:
    """Log an error that is a fault of ours, and word it for a page."""
    logging.getLogger("ctxlab").error("%s failed", label, exc_info=error)
    return f"It failed unexpectedly ({error!r}). The terminal has the details."


class Job(Generic[T]):
    def __init__(self, label: str, lane: Lane, work: Callable[[Progress], T]) -> None:
        self.label, self.lane = label, lane
        self.step, self.done, self.total = "Waiting for other work", 0, 0
        self.result: T | None = None
        self.error: str | None = None
        self.exception: CtxlabError | None = None
        self.cancelled = False
        self._work = work
        self._submitted = time.monotonic()
        self._finished = threading.Event()

    @property
    def finished(self) -> bool:
        return self._finished.is_set()

    @property
    def age(self) -> float:
        return time.monotonic() - self._submitted

    def wait(self, seconds: float | None = None) -> bool:
        return self._finished.wait(seconds)

    def cancel(self) -> None:
        """Mark the job as finished at once. Its work stops when it next reports progress."""
        if not self.finished:
            self.cancelled, self.error = True, "It was cancelled."
            self._finished.set()

    def run(self) -> None:
        try:
            self._report(self.label, 0, 0)
            result = self._work(self._report)
            self.result = None if self.cancelled else result
        except CancelledError:
            self.cancel()
        except CtxlabError as error:
            self.exception, self.error = error, str(error)
        except Exception as error:
            self.error = unexpected(self.label, error)
        finally:
            self._finished.set()

    def _report(self, step: str, done: int, total: int) -> None:
        if self.cancelled:
            raise CancelledError
        self.step, self.done, self.total = step, done, total


class Jobs:
    """Runs each key once. The newest request goes first, since it is the one that the user is looking at."""

    def __init__(self) -> None:
        self._jobs: OrderedDict[Hashable, Job[Any]] = OrderedDict()
        self._queues: dict[Lane, LifoQueue[Job[Any] | None]] = {}  # None tells a thread to end
        self._threads: list[threading.Thread] = []
        self._unfinished: WeakSet[Job[Any]] = WeakSet()  # forgotten ones too
        self._closed = False
        self._lock = threading.Lock()

    def submit(self, key: Hashable, label: str, lane: Lane, work: Callable[[Progress], T]) -> Job[T]:
        with self._lock:
            if key in self._jobs:
                self._jobs.move_to_end(key)
                return cast(Job[T], self._jobs[key])
            job = self._jobs[key] = Job(label, lane, work)
            for old in [old for old, done in self._jobs.items() if done.finished][:-REMEMBERED]:
                del self._jobs[old]
            if self._closed:
                job.cancel()
            else:
                self._unfinished.add(job)
                self._queue(lane).put(job)
        return job

    def close(self) -> None:
        """Cancel all work, and end the threads."""
        with self._lock:
            self._closed = True
            for job in self._unfinished:
                job.cancel()
            for lane, queue in self._queues.items():
                for _ in range(WORKERS[lane]):
                    queue.put(None)
        deadline = time.monotonic() + CLOSING_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _queue(self, lane: Lane) -> LifoQueue[Job[Any] | None]:
        if lane not in self._queues:
            self._queues[lane] = LifoQueue()
            for _ in range(WORKERS[lane]):  # daemons, so that Ctrl-C does not wait for a model
                thread = threading.Thread(target=_serve, args=(self._queues[lane],), name=f"ctxlab-{lane}", daemon=True)
                self._threads.append(thread)
                thread.start()
        return self._queues[lane]

    def forget(self, job: Job[Any]) -> None:
        """Let the next request run it again."""
        with self._lock:
            self._jobs = OrderedDict((key, other) for key, other in self._jobs.items() if other is not job)

    def in_lane(self, *lanes: Lane) -> list[Job[Any]]:
        with self._lock:
            return [job for job in self._jobs.values() if job.lane in lanes]


def _serve(queue: LifoQueue[Job[Any] | None]) -> None:
    while (job := queue.get()) is not None:
        job.run()
