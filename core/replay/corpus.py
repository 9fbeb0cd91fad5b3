"""Replays specs over many sessions: in this process, in several, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import NamedTuple

from msgspec.structs import replace

from ctxlab.core.billing.copies import billed_once
from ctxlab.core.billing.prices import Pricing, check_pricing
from ctxlab.core.errors import CancelledError, CtxlabError, SpecError, import_extra
from ctxlab.core.facts import is_chat
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.pruning.strategy import Services, format_spec
from ctxlab.core.replay.chats import ChatFacts, chat_facts, last_history
from ctxlab.core.replay.comparison import Comparison, Failure, Outcome, gather, outcome_of
from ctxlab.core.replay.questions import Question
from ctxlab.core.replay.run import Replayer
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.secrets import masked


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
    """Around `submit`, since a worker that is only half started prints a traceback. Signals are raised afterwards."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {
        one: signal.signal(one, lambda number, _: held.append(number)) for one in (signal.SIGINT, signal.SIGTERM)
    }
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # workers inherit it, so it holds as they import
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for one, handler in handlers.items():
            signal.signal(one, handler)
        for number in held:
            signal.raise_signal(number)


def _watch(lifeline: Connection) -> None:
    def wait() -> None:
        with suppress(EOFError, OSError):  # the parent closed its end, or was killed
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


CONNECT_SECONDS = 15

Scored = list[Outcome | Failure]


class ReplayTask(NamedTuple):
    session: Session
    specs: tuple[str, ...]
    pricing: Pricing
    detail: bool
    facts: ChatFacts | None
    questions: Sequence[Question]
    net: bool


@dataclass(frozen=True)
class Runner:
    """Where and how a corpus is replayed.

    Strategies that need a model always run in this process, where the model, its cache and the user's dismissals are.
    """

    pricing: Pricing = field(default_factory=Pricing)
    services: Callable[[Session], Services] = lambda session: Services()
    jobs: int = 1
    dask: str | None = None  # a scheduler's address
    questions: Mapping[str, Sequence[Question]] = field(default_factory=dict)  # by session id
    outdated: bool = True  # whether the local models look for the outdated facts of chats
    net: bool = True  # False spares the second replay that net cost takes

    def compare(
        self, sessions: Sequence[Session], specs: Sequence[str], progress: Progress = no_progress, detail: bool = True
    ) -> Comparison:
        check_pricing(self.pricing)
        if self.jobs < 1:
            raise SpecError(f"jobs must be 1 or more, not {self.jobs}.")
        sessions = billed_once(sessions)
        chains = {format_spec(chain): chain for chain in map(parse_spec, specs)}
        spread = self.dask is not None or (self.jobs > 1 and len(sessions) > 1)
        remote = tuple(spec for spec, chain in chains.items() if spread and not any(s.needs_model for s in chain))
        local = tuple(spec for spec in chains if spec not in remote)
        scored: Scored = []
        total = len(sessions) * len(chains)

        def report(label: str = "", done: int = 0, of: int = 0) -> None:
            progress("Replaying", min(len(scored), total), total)

        def task(session: Session, specs: tuple[str, ...]) -> ReplayTask:
            if session.id not in facts and is_chat(session.messages):
                services = self.services(session) if self.outdated else None
                facts[session.id] = chat_facts(last_history(session), services, report)
            questions = self.questions.get(session.id, ())
            return ReplayTask(session, specs, self.pricing, detail, facts.get(session.id), questions, self.net)

        facts: dict[str, ChatFacts] = {}
        report()
        if remote:
            tasks = [task(_without_records(session), remote) for session in sessions]
            tasks.sort(key=lambda task: -len(task.session.messages))  # so that the longest does not finish alone
            for results in self._on_dask(tasks) if self.dask else self._in_processes(tasks):
                scored += results
                report()
        for session in sessions if local else ():
            for result in _score(task(session, local), self.services(session), report):
                scored.append(result)
                report()
        order = {session.id: number for number, session in enumerate(sessions)}
        scored.sort(key=lambda result: order[result.session_id])
        outcomes = [result for result in scored if isinstance(result, Outcome)]
        return gather(list(chains), outcomes, list(dict.fromkeys(r for r in scored if isinstance(r, Failure))))

    def _in_processes(self, tasks: list[ReplayTask]) -> Iterator[Scored]:
        lost_tasks = yield from _in_pool(tasks, self.jobs)
        # A worker that dies takes the whole pool with it. Alone, each task shows whether it was the cause.
        for task in lost_tasks:
            if (yield from _in_pool([task], 1)):
                yield [_failure(task.session, None, "its worker process died, perhaps for lack of memory")]

    def _on_dask(self, tasks: list[ReplayTask]) -> Iterator[Scored]:
        distributed = import_extra("distributed", "dask")
        try:
            client = distributed.Client(self.dask, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SpecError(f"No Dask scheduler answers at {self.dask}: {error}") from error
        with client:
            futures = {client.submit(_Call(task), key=f"ctxlab-{client.id}-{n}"): task for n, task in enumerate(tasks)}
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    yield future.result()
                except Exception as error:  # a worker died, or lacks ctxlab
                    yield [_failure(futures[future].session, None, error)]


@dataclass
class _Call:
    """A task as a callable. Dask would otherwise take its tuples for a graph, and walk through every message."""

    task: ReplayTask

    def __call__(self) -> Scored:
        return list(_score(self.task, Services(), no_progress))


def _in_pool(tasks: list[ReplayTask], jobs: int) -> Generator[Scored, None, list[ReplayTask]]:
    """Yields results, and returns the tasks that a dying worker took with it."""
    lost_tasks = []
    with worker_pool(min(jobs, len(tasks))) as pool:
        with interrupts_held():
            futures = {pool.submit(_Call(task)): task for task in tasks}
        for future in as_completed(futures):
            try:
                yield future.result()
            except BrokenExecutor:
                lost_tasks.append(futures[future])
            except Exception as error:
                yield [_failure(futures[future].session, None, error)]
    return lost_tasks


def _score(task: ReplayTask, services: Services, progress: Progress) -> Iterator[Outcome | Failure]:
    session = task.session
    if not session.turns:
        yield _failure(session, None, "it holds no reply of its own, so there is no turn to replay")
        return
    replayer = None
    for spec in task.specs:
        try:
            replayer = replayer or Replayer(session, task.pricing)
            replay = replayer.run(parse_spec(spec), services, (), progress, task.net, task.facts, task.questions)
            yield outcome_of(replay, session, task.detail)
        except CancelledError:
            raise
        except Exception as error:  # one odd session or faulty plug-in must not cost the user the whole run
            yield _failure(session, spec if replayer else None, error)


def _failure(session: Session, spec: str | None, cause: Exception | str) -> Failure:
    told = isinstance(cause, str | CtxlabError)
    return Failure(
        session.id, session.source or masked(session.title), spec, masked(str(cause) if told else repr(cause))
    )


def _without_records(session: Session) -> Session:
    """A replay never writes, so the source records, images and all, need not travel. Cache marks are read from some."""
    messages = [message if message.role == "system" else replace(message, raw=None) for message in session.messages]
    return replace(session, raw=None, messages=tuple(messages))
