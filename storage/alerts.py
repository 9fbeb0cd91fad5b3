"""The alerts that watched sessions have raised."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select, update

from ctxlab.storage.database import Database
from ctxlab.storage.documents import session_row
from ctxlab.storage.tables import ALERTS, SESSIONS

_LISTED = ALERTS.c.time.is_not(None)


class Finding(NamedTuple):
    mark: str  # the same in every check that finds it, which is what lets it be raised once
    kind: str
    position: int | None  # the message's index
    text: str


class Alert(NamedTuple):
    key: int
    session_id: str
    kind: str
    position: int | None
    text: str
    time: float
    read: bool


class Alerts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, session_id: str, findings: Sequence[Finding]) -> None:
        """Raise those that this session has not raised before."""
        if findings:
            with self._database.writing() as connection:
                shared = {"session": session_row(connection, session_id).key, "time": time.time(), "read": False}
                rows = [{**finding._asdict(), **shared} for finding in findings]
                connection.execute(insert(ALERTS).prefix_with("OR IGNORE"), rows)

    def marks(self, session_id: str) -> set[str]:
        statement = select(ALERTS.c.mark).join(SESSIONS, SESSIONS.c.key == ALERTS.c.session)
        with self._database.reading() as connection:
            return set(connection.execute(statement.where(SESSIONS.c.id == session_id)).scalars())

    def withdraw(self, session_id: str, marks: Collection[str]) -> None:
        """Remove alerts that are no longer true. They can then be raised again."""
        if marks:
            with self._database.writing() as connection:
                key = session_row(connection, session_id).key
                connection.execute(delete(ALERTS).where(ALERTS.c.session == key, ALERTS.c.mark.in_(marks)))

    def newest(self, limit: int | None = None, offset: int = 0) -> list[Alert]:
        """The unread ones come first."""
        columns = [SESSIONS.c.id if name == "session_id" else ALERTS.c[name] for name in Alert._fields]
        statement = select(*columns).join(SESSIONS, SESSIONS.c.key == ALERTS.c.session).where(_LISTED)
        statement = statement.order_by(ALERTS.c.read, ALERTS.c.key.desc()).limit(limit).offset(offset)
        with self._database.reading() as connection:
            return [Alert(*row) for row in connection.execute(statement)]

    def count(self, unread: bool = False) -> int:
        statement = select(func.count()).select_from(ALERTS).where(~ALERTS.c.read if unread else _LISTED)
        with self._database.reading() as connection:
            return connection.execute(statement).scalar_one()

    def mark_read(self, key: int, and_earlier: bool = False) -> None:
        """There is no "all", so that an alert raised since the page was drawn stays unread."""
        which = ALERTS.c.key <= key if and_earlier else ALERTS.c.key == key
        with self._database.writing() as connection:
            connection.execute(update(ALERTS).where(which), {"read": True})
