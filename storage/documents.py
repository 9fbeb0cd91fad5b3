"""Small JSON values, kept under a kind and a name for one session or for the whole store."""

from __future__ import annotations

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, delete, insert, select

from ctxlab.core.errors import StoreError
from ctxlab.storage.tables import DOCUMENTS, SESSIONS

COMPARISON = "comparison"
COMPARISON_NAME = "comparison-name"  # one beside each comparison, so that listing them reads none


def session_row(connection: Connection, session_id: str) -> Row[Any]:
    row = connection.execute(select(SESSIONS).where(SESSIONS.c.id == session_id)).first()
    if row is None:
        raise StoreError(f"The store has no session {session_id!r}.")
    return row


def read(connection: Connection, kind: str, session_id: str | None, name: str | None = None) -> dict[str, bytes]:
    """The values by name, in the order in which they were last written."""
    statement = select(DOCUMENTS).where(_matching(kind, session_id, name)).order_by(DOCUMENTS.c.key)
    return {row.name: row.value for row in connection.execute(statement)}


def read_one(connection: Connection, kind: str, name: str, session_id: str | None) -> bytes | None:
    return next(iter(read(connection, kind, session_id, name).values()), None)


def write(connection: Connection, kind: str, name: str, session_id: str | None, value: bytes | None) -> None:
    """None deletes it."""
    connection.execute(delete(DOCUMENTS).where(_matching(kind, session_id, name)))
    if value is not None:
        key = None if session_id is None else session_row(connection, session_id).key
        connection.execute(insert(DOCUMENTS), {"session": key, "kind": kind, "name": name, "value": value})
    if kind == COMPARISON:
        write(connection, COMPARISON_NAME, name, session_id, None if value is None else b"true")


def write_beside(connection: Connection, kind: str, name: str, session_id: str | None, value: bytes) -> str:
    """Write it without replacing anything: under "NAME (2)" if another value has the name. Returns the name used."""
    free, number = name, 1
    while read_one(connection, kind, free, session_id) not in (None, value):
        number += 1
        free = f"{name} ({number})"
    write(connection, kind, free, session_id, value)
    return free


def _matching(kind: str, session_id: str | None, name: str | None) -> ColumnElement[bool]:
    owner = None if session_id is None else select(SESSIONS.c.key).where(SESSIONS.c.id == session_id).scalar_subquery()
    of_kind = and_(DOCUMENTS.c.session == owner, DOCUMENTS.c.kind == kind)
    return of_kind if name is None else and_(of_kind, DOCUMENTS.c.name == name)
