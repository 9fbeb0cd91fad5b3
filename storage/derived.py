"""The columns that are computed from a session and can be computed again: its cost and its count of trouble."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from sqlalchemy import func, select, update

from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.errors import StoreError
from ctxlab.core.formats import reread
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.storage.database import Database
from ctxlab.storage.documents import session_row
from ctxlab.storage.tables import SESSIONS

UNPRICED = {"priced": False, "cost_usd": None, "cost_estimated": False, "hit_rate": None}


def columns(usd: float | None, estimated: bool, hit_rate: float | None) -> dict[str, Any]:
    return {"priced": True, "cost_usd": usd, "cost_estimated": estimated, "hit_rate": hit_rate}


def columns_at_import(session: Session, pricing: Pricing) -> Mapping[str, Any]:
    """A recorded bill is a quick sum. A simulated one would slow an import down, and is left for later."""
    if not any(message.usage for message in session.messages):
        return UNPRICED
    bill = Bill(session, pricing)
    return columns(bill.input_usd + bill.output_usd, bill.simulated, bill.hit_rate)


def with_whole_usage(session: Session) -> Session:
    """A session of a version 1 store, with its replies as today's readers read them. No message comes or goes."""
    if not any(message.usage for message in session.messages):
        return session
    again = {message.id: message for message in reread(session).messages if message.role == "assistant"}
    messages = [new if (new := again.get(old.id)) and new.text == old.text else old for old in session.messages]
    return replace(session, messages=tuple(messages))


class StoredCosts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def state(self) -> str:
        """It changes whenever a session comes, grows or goes."""
        statement = select(func.count(), func.sum(SESSIONS.c.revision), func.max(SESSIONS.c.key))
        with self._database.reading() as connection:
            return str(tuple(connection.execute(statement).one()))

    def any_unpriced(self) -> bool:
        with self._database.reading() as connection:
            return connection.execute(select(SESSIONS.c.key).where(~SESSIONS.c.priced).limit(1)).first() is not None

    def put(self, session_id: str, revision: int, values: Mapping[str, Any]) -> None:
        statement = update(SESSIONS).where(SESSIONS.c.id == session_id, SESSIONS.c.revision == revision)
        with self._database.caching() as connection:
            connection.execute(statement, values)

    def clear(self) -> None:
        """For when the prices change."""
        with self._database.caching() as connection:
            connection.execute(update(SESSIONS), UNPRICED)


UNCOUNTED = {"trouble": None, "trouble_count": None}


class StoredTrouble:
    """Counting trouble would slow an import by a third, so sessions are stored first and counted afterwards."""

    def __init__(self, database: Database, load: Callable[[str], Session]) -> None:
        self._database, self._load = database, load

    def uncounted(self, limit: int | None = None) -> list[str]:
        """Return the ids of the sessions that are not counted yet, the most recently stored first."""
        statement = select(SESSIONS.c.id).where(SESSIONS.c.trouble_count.is_(None)).order_by(SESSIONS.c.key.desc())
        with self._database.reading() as connection:
            return list(connection.execute(statement.limit(limit)).scalars())

    def put(self, session_id: str, revision: int, kinds: Iterable[str]) -> None:
        """Store the counts for one revision of a session. `kinds` has the kind of each finding."""
        counts = Counter(kinds)
        statement = update(SESSIONS).where(SESSIONS.c.id == session_id, SESSIONS.c.revision == revision)
        with self._database.caching() as connection:
            connection.execute(statement, {"trouble": dict(counts), "trouble_count": counts.total()})

    def count(self, session_ids: Sequence[str], progress: Progress = no_progress) -> list[str]:
        """Count the given sessions that lack a count. Return the ids that failed; a failure does not stop the rest."""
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
        from ctxlab.core.trouble import find_trouble  # slow to load, and a large import never gets here

        with self._database.reading() as connection:
            row = session_row(connection, session_id)
        if row.trouble_count is None:
            self.put(session_id, row.revision, (one.kind for one in find_trouble(self._load(session_id))))
