"""What a user has done with a session. It goes with the session to another store, and to the trash and back."""

from __future__ import annotations

from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, insert, select

from ctxlab.storage import documents
from ctxlab.storage.tables import ALERTS, DOCUMENTS, TAGS

NAMED_BY_USER = ("plan", "anchor")
OTHER_DRAFT = "Unnamed plan"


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


def add_work(connection: Connection, session_id: str, work: Work) -> None:
    """Nothing that the store has is replaced. Plans and anchors that differ are both kept."""
    key = documents.session_row(connection, session_id).key
    for table, rows in ((TAGS, [{"tag": tag} for tag in work.tags]), (ALERTS, work.alerts)):
        if rows:
            connection.execute(insert(table).prefix_with("OR IGNORE"), [{**row, "session": key} for row in rows])
    for kind, name, value in work.documents:
        held = documents.read_one(connection, kind, name, session_id)
        if held is None or kind in NAMED_BY_USER:
            documents.write_beside(connection, kind, name, session_id, value)
        elif kind == "draft" and held != value:
            documents.write_beside(connection, "plan", OTHER_DRAFT, session_id, value)
