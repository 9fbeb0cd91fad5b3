"""Small values in the store: named JSON documents, a user's work on a session, and the cache of model outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Row, and_, delete, insert, select

from ctxlab.core.errors import StoreError
from ctxlab.storage.database import KEYS_PER_QUERY, Database
from ctxlab.storage.tables import ALERTS, CACHE, DOCUMENTS, SESSIONS, TAGS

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
    """Write a document. A `value` of None deletes it."""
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


NAMED_BY_USER = ("plan", "anchor")
OTHER_DRAFT = "Unnamed plan"
OPPOSED = "opposed ruling"


class Work(Struct, frozen=True):
    """The trash stores it, so its fields are only ever added, with defaults."""

    tags: list[str]
    documents: list[tuple[str, str, bytes]]  # kind, name and value
    alerts: list[dict[str, Any]]


def work_on(connection: Connection, session: int) -> Work:
    docs = select(DOCUMENTS.c.kind, DOCUMENTS.c.name, DOCUMENTS.c.value).where(DOCUMENTS.c.session == session)
    alerts = select(*(column for column in ALERTS.c if column.name not in ("key", "session")))
    return Work(
        list(connection.execute(select(TAGS.c.tag).where(TAGS.c.session == session)).scalars()),
        [(kind, name, value) for kind, name, value in connection.execute(docs.order_by(DOCUMENTS.c.key))],
        [row._asdict() for row in connection.execute(alerts.where(ALERTS.c.session == session).order_by(ALERTS.c.key))],
    )


def add_work(connection: Connection, session_id: str, work: Work) -> Counter[str]:
    """Add it without replacing anything. Plans and anchors that differ are both kept.

    Returns how many of each kind were new. A ruling that the store has the other way counts as `OPPOSED`.
    """
    key, added = session_row(connection, session_id).key, Counter[str]()
    for kind, table, rows in (("tag", TAGS, [{"tag": tag} for tag in work.tags]), ("alert", ALERTS, work.alerts)):
        if rows:
            adding = insert(table).prefix_with("OR IGNORE")
            added[kind] = connection.execute(adding, [{**row, "session": key} for row in rows]).rowcount
    for kind, name, value in work.documents:
        held = read_one(connection, kind, name, session_id)
        if held is None or kind in NAMED_BY_USER:
            added[kind] += add_new(connection, kind, name, session_id, value)
        elif kind == "draft" and held != value:
            added["plan"] += add_new(connection, "plan", OTHER_DRAFT, session_id, value)
        elif kind == "ruling" and held != value:
            added[OPPOSED] += 1
    return added


def add_new(connection: Connection, kind: str, name: str, session_id: str | None, value: bytes) -> bool:
    """`write_beside`. Returns False if the store had this very document already."""
    names = select(DOCUMENTS.c.name).where(_matching(kind, session_id, None))
    before = set(connection.execute(names).scalars())
    return write_beside(connection, kind, name, session_id, value) not in before


class StoredCache:
    """A `core.backends.cache.Cache` in the store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_many(self, namespace: str, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        within = select(CACHE.c.key, CACHE.c.value).where(CACHE.c.namespace == namespace)
        with self._database.reading() as connection:
            for start in range(0, len(keys), KEYS_PER_QUERY):
                rows = connection.execute(within.where(CACHE.c.key.in_(keys[start : start + KEYS_PER_QUERY])))
                found |= {row.key: row.value for row in rows}
        return found

    def put_many(self, namespace: str, items: Mapping[str, bytes]) -> None:
        if items:
            rows = [{"namespace": namespace, "key": key, "value": value} for key, value in items.items()]
            with self._database.caching() as connection:
                connection.execute(insert(CACHE).prefix_with("OR REPLACE"), rows)

    def clear(self) -> None:
        with self._database.caching() as connection:
            connection.execute(delete(CACHE))
