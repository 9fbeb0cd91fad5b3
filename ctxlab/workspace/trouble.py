"""Finds trouble and prices finished tasks. Neither needs a model, so both are computed on demand."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ctxlab.core.billing.attribution import price_finished_tasks
from ctxlab.core.billing.prices import price_stamp
from ctxlab.core.drift.tasks import Task
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress
from ctxlab.core.trouble import LABELS, Trouble, find_trouble
from ctxlab.core.trouble.finding import kinds_in_words
from ctxlab.storage.alerts import Finding
from ctxlab.storage.store import SessionInfo
from ctxlab.workspace.checks import Check
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.library import Library
from ctxlab.workspace.wording import turn_of

_MARK = "trouble "


class Troubles:
    def __init__(self, library: Library) -> None:
        self._library, self._store = library, library.store
        self._failed: set[str] = set()  # the sessions that could not be counted

    def of(self, session: Session) -> list[Trouble]:
        return find_trouble(session, self._library.settings.pricing)

    def priced(self, session: Session, tasks: Sequence[Task]) -> list[Task]:
        return price_finished_tasks(tasks, session, self._library.settings.pricing)

    def job(self, session: Session) -> Job[list[Trouble]]:
        """Start finding a session's trouble. The job also updates its Library row, so that the two agree."""

        def work(progress: Progress) -> list[Trouble]:
            found, revision = self.of(session), self._store.info(session.id).revision
            if self._library.is_current(session):
                self._store.trouble.put(session.id, revision, (one.kind for one in found))
            return found

        return self._library.jobs.submit(("trouble", *self._stamp(session)), "Looking for trouble", "trouble", work)

    def tasks_job(self, session: Session, tasks: Sequence[Task]) -> Job[list[Task]]:
        key = "tasks", tuple(tasks), *self._stamp(session)
        return self._library.jobs.submit(key, "Pricing the tasks", "trouble", lambda _: self.priced(session, tasks))

    def catch_up(self) -> None:
        """Count, in the background, the sessions that an import or an earlier release left uncounted."""
        stored = self._store.trouble

        def work(progress: Progress) -> None:
            due = [id for id in stored.uncounted() if id not in self._failed]
            self._failed.update(stored.count(due, progress))

        if not self._counting and set(stored.uncounted(limit=len(self._failed) + 1)) - self._failed:
            self._library.jobs.submit(("counts", time.monotonic_ns()), "Looking for trouble", "counts", work)

    def check(self, info: SessionInfo) -> Check:
        if info.trouble is None and info.id in self._failed:
            return Check("failed", reason="Open the session to see why.")
        if info.trouble is None:
            return Check("running" if self._counting else "not run")
        return Check("done", sum(info.trouble.values()), kinds_in_words(info.trouble) if info.trouble else "")

    def raise_alerts(self, session_id: str) -> None:
        """Raise one alert for each new finding, and withdraw those that later messages have explained."""
        revision, session = self._store.info(session_id).revision, self._library.session(session_id)
        found, alerts = find_trouble(session), self._store.alerts
        self._store.trouble.put(session_id, revision, (one.kind for one in found))
        marked = {_mark(session, one): one for one in found}
        raised = {mark for mark in alerts.marks(session_id) if mark.startswith(_MARK)}
        alerts.withdraw(session_id, raised - marked.keys())
        turns = session.turns
        new = [
            Finding(mark, LABELS[one.kind].lower(), one.index, f"Turn {turn_of(turns, one.place)}: {one.explanation}")
            for mark, one in marked.items()
            if mark not in raised
        ]
        alerts.add(session_id, new)

    @property
    def _counting(self) -> bool:
        return not all(job.finished for job in self._library.jobs.in_lane("counts"))

    def _stamp(self, session: Session) -> tuple[object, ...]:
        digest = self._store.info(session.id).digest
        return session.id, digest, len(session.messages), price_stamp(self._library.settings.pricing)


def _mark(session: Session, found: Trouble) -> str:
    """One reply can read several files again, so its first call tells those findings apart."""
    call = found.calls[0] if found.kind == "reread" else ""
    return f"{_MARK}{found.kind} {session.messages[found.index].id} {call}"
