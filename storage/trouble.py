"""What the store keeps of each session's trouble: how many findings of each kind it has."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import select, update

from ctxlab.core.errors import StoreError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.storage.database import Database
from ctxlab.storage.documents import session_row
from ctxlab.storage.tables import SESSIONS

UNCOUNTED = {"trouble": None, "trouble_count": None}


class StoredTrouble:
    """Counting adds a third to the time of an import, so a session is stored without it, and counted afterwards."""

    def __init__(self, database: Database, load: Callable[[str], Session]) -> None:
        self._database, self._load = database, load

    def uncounted(self, limit: int | None = None) -> list[str]:
        """The ids of those sessions, the last to be stored first."""
        statement = select(SESSIONS.c.id).where(SESSIONS.c.trouble_count.is_(None)).order_by(SESSIONS.c.key.desc())
        with self._database.reading() as connection:
            return list(connection.execute(statement.limit(limit)).scalars())

    def put(self, session_id: str, revision: int, kinds: Iterable[str]) -> None:
        """`kinds` has the kind of each finding in that revision."""
        counts = Counter(kinds)
        statement = update(SESSIONS).where(SESSIONS.c.id == session_id, SESSIONS.c.revision == revision)
        with self._database.caching() as connection:
            connection.execute(statement, {"trouble": dict(counts), "trouble_count": counts.total()})

    def count(self, session_ids: Sequence[str], progress: Progress = no_progress) -> list[str]:
        """Count those of these that are not counted. Returns those that failed, which do not stop the others."""
        failed = []
        for done, session_id in enumerate(session_ids):
            progress("Looking for trouble", done, len(session_ids))
            try:
                self._count(session_id)
            except Exception as error:
                failed.append(session_id)
                if not isinstance(error, StoreError):
                    logging.getLogger("ctxlab").exception("The trouble in session %s was not counted", session_id)
        return failed

    def _count(self, session_id: str) -> None:
        from ctxlab.core.trouble import find_trouble  # a large import has no need of it

        with self._database.reading() as connection:
            row = session_row(connection, session_id)
        if row.trouble_count is None:
            self.put(session_id, row.revision, (one.kind for one in find_trouble(self._load(session_id))))
