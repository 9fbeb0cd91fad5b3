"""Trouble and the cost of finished tasks. Neither needs a model, so they are worked out when asked for."""

from __future__ import annotations

from collections.abc import Sequence

from ctxlab.core.billing.prices import price_stamp
from ctxlab.core.billing.tasks import with_carrying
from ctxlab.core.drift.tasks import Task
from ctxlab.core.model import Session
from ctxlab.core.trouble import Trouble, find_trouble
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.library import Library


class Troubles:
    def __init__(self, library: Library) -> None:
        self._library, self._store = library, library.store

    def of(self, session: Session) -> list[Trouble]:
        return find_trouble(session, self._library.settings.pricing)

    def priced(self, session: Session, tasks: Sequence[Task]) -> list[Task]:
        return with_carrying(tasks, session, self._library.settings.pricing)

    def job(self, session: Session) -> Job[list[Trouble]]:
        key = "trouble", *self._stamp(session)
        return self._library.jobs.submit(key, "Looking for trouble", "replay", lambda _: self.of(session))

    def tasks_job(self, session: Session, tasks: Sequence[Task]) -> Job[list[Task]]:
        key = "tasks", tuple(tasks), *self._stamp(session)
        return self._library.jobs.submit(key, "Pricing the tasks", "replay", lambda _: self.priced(session, tasks))

    def _stamp(self, session: Session) -> tuple[object, ...]:
        digest = self._store.info(session.id).digest
        return session.id, digest, len(session.messages), price_stamp(self._library.settings.pricing)
