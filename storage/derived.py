"""The columns that are computed from a session and can be computed again: its cost, project and count of trouble."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import delete, func, insert, select, update

from ctxlab.core.billing.ledger import Ledger
from ctxlab.core.billing.reconcile import root_of
from ctxlab.core.errors import StoreError
from ctxlab.core.formats import reread
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.storage.database import Database
from ctxlab.storage.documents import session_row
from ctxlab.storage.tables import SESSIONS, SPEND

UNPRICED = {"priced": False}  # the old figures stay on show until the new ones are ready


def with_whole_usage(session: Session) -> Session:
    """Return a session that an earlier release stored, with its usage as today's readers read it."""
    if not any(message.usage for message in session.messages):
        return session
    again = reread(session)
    replies = {message.id: message for message in again.messages if message.role == "assistant"}
    messages = [new if (new := replies.get(old.id)) and new.text == old.text else old for old in session.messages]
    return replace(session, messages=tuple(messages), meta=again.meta)


class Revision(NamedTuple):
    """A stored session as it stood when it was priced."""

    key: int
    id: str
    revision: int
    digest: str


class StoredCosts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def state(self) -> str:
        """Return a value that changes whenever a session is added, grows or is deleted."""
        statement = select(func.count(), func.sum(SESSIONS.c.revision), func.max(SESSIONS.c.key))
        with self._database.reading() as connection:
            return str(tuple(connection.execute(statement).one()))

    def any_unpriced(self) -> bool:
        with self._database.reading() as connection:
            return connection.execute(select(SESSIONS.c.key).where(~SESSIONS.c.priced).limit(1)).first() is not None

    def revisions(self) -> list[Revision]:
        statement = select(*(SESSIONS.c[name] for name in Revision._fields)).order_by(SESSIONS.c.id)
        with self._database.reading() as connection:
            return [Revision(*row) for row in connection.execute(statement)]

    def put(self, revisions: Sequence[Revision], ledgers: Mapping[str, Ledger], repriced: Container[str]) -> None:
        """Write the ledgers' figures to the rows that lack them. A session that has changed since is skipped."""
        with self._database.caching() as connection:
            rows = {row.key: row._mapping for row in connection.execute(select(SESSIONS))}
            for key, id, revision, _ in revisions:
                row, own = rows.get(key), ledgers.get(id)
                if row is None or row["revision"] != revision:
                    continue
                values = _columns(own, ledgers) if own else {"priced": True, "cost_usd": None}
                if id in repriced or any(row[name] != value for name, value in values.items()):
                    connection.execute(update(SESSIONS).where(SESSIONS.c.key == key), values)
                    connection.execute(delete(SPEND).where(SPEND.c.session == key))
                    if own and own.entries:
                        connection.execute(insert(SPEND), _spend_rows(key, own))


def _columns(own: Ledger, ledgers: Mapping[str, Ledger]) -> dict[str, Any]:
    total, root = own.total, root_of(own, ledgers)
    is_copy = any(note.kind == "copied" for note in own.notes)
    return {
        "priced": True,
        "cost_usd": total.usd if own.entries or is_copy else None,
        "cost_estimated": bool(total.estimated_usd),
        "cost_partial": bool(total.gaps),
        "hit_rate": total.hit_rate,
        "context_tokens": own.context_tokens,
        "project": own.project,
        "branch": own.origin.branch,
        "agent": own.origin.agent,
        "subagent_of": None if root == own.id else root,
    }


def _spend_rows(session: int, own: Ledger) -> list[dict[str, Any]]:
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for entry in own.entries:
        empty = {"session": session, "day": entry.day, "model": entry.model, "usd": 0.0}
        row = rows.setdefault((entry.day, entry.model), {**empty, "estimated": False, "partial": False})
        row["usd"] += entry.spend.usd
        row["estimated"] |= entry.spend.estimated_usd > 0
        row["partial"] |= entry.spend.gaps > 0
    return list(rows.values())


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
