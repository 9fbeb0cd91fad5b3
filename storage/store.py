"""The store: sessions, what was found in them, and what the user saved about them, in one SQLite file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
import platformdirs
from sqlalchemy import ColumnElement, Connection, Row, and_, delete, func, insert, select, update

from ctxlab.core.billing.prices import Pricing
from ctxlab.core.errors import StoreError
from ctxlab.core.formats.io.values import loads
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.storage import listing, saving, search
from ctxlab.storage.cache import StoredCache
from ctxlab.storage.costs import StoredCosts
from ctxlab.storage.database import Database
from ctxlab.storage.listing import ORDERS, SessionInfo
from ctxlab.storage.pieces import to_json
from ctxlab.storage.saving import Saved
from ctxlab.storage.search import Hit
from ctxlab.storage.tables import DOCUMENTS, SESSIONS, TAGS

__all__ = ["ORDERS", "Hit", "Saved", "SessionInfo", "Store", "default_path"]

LOCK_SECONDS = 20.0  # storing a 100 MB log holds the lock for under one


def default_path() -> Path:
    return Path(os.environ.get("CTXLAB_DB") or platformdirs.user_data_path("ctxlab", False) / "ctxlab.db").expanduser()


class Store:
    """Safe to share between threads, and to open from several processes. Each method is one transaction."""

    def __init__(self, path: str | os.PathLike[str] | None = None, *, timeout: float = LOCK_SECONDS) -> None:
        self.path = (default_path() if path is None else Path(path).expanduser()).absolute()
        self._database = Database(self.path, timeout)
        self.cache = StoredCache(self._database)
        self.costs = StoredCosts(self._database)

    def close(self) -> None:
        self._database.close()

    @property
    def refusal(self) -> StoreError | None:
        """Why nothing can be saved in it, if that is so. It can still be read."""
        return self._database.refusal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __contains__(self, session_id: str) -> bool:
        with self._database.reading() as connection:
            return connection.execute(select(SESSIONS.c.key).where(SESSIONS.c.id == session_id)).first() is not None

    def save(self, session: Session, *, overwrite: bool = False) -> Saved:
        """Store a session, and say under which id.

        It replaces a stored one that it continues, and an older copy changes nothing. A different conversation with
        the same id is stored beside it, as `ID~2`, unless `overwrite` is set.
        """
        return self.save_all([session], overwrite=overwrite)[0]

    def save_all(self, sessions: Sequence[Session], *, overwrite: bool = False) -> list[Saved]:
        """`save` each of them, in one transaction."""
        pricing = msgspec.convert((self.get_doc("settings", "all") or {}).get("pricing", {}), Pricing)
        drafts = [saving.Draft(session, pricing) for session in sessions]
        with self._database.decoding(), self._database.writing() as connection:
            return [saving.save(connection, draft, overwrite) for draft in drafts]

    def load(self, session_id: str) -> Session:
        with self._database.decoding(), self._database.reading() as connection:
            return saving.stored_session(connection, _row(connection, session_id))

    def delete(self, session_id: str) -> None:
        """Delete a session with its tags, documents and search entries. Its source file is not touched."""
        with self._database.writing() as connection:
            connection.execute(delete(SESSIONS).where(SESSIONS.c.id == session_id))

    def info(self, session_id: str) -> SessionInfo:
        with self._database.reading() as connection:
            return listing.infos(connection, [_row(connection, session_id)])[0]

    def sessions(
        self,
        query: str = "",
        tag: str | None = None,
        order: str = "updated",
        descending: bool = True,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[SessionInfo]:
        """The sessions whose title, file name, format, model, tags or messages match `query`, in one of `ORDERS`."""
        statement = select(SESSIONS).where(*self._filters(query, tag)).limit(limit).offset(offset)
        statement = statement.order_by(*listing.sort_keys(order, descending))
        with self._database.reading() as connection:
            return listing.infos(connection, connection.execute(statement).all())

    def count(self, query: str = "", tag: str | None = None) -> int:
        statement = select(func.count()).select_from(SESSIONS).where(*self._filters(query, tag))
        with self._database.reading() as connection:
            return connection.execute(statement).scalar_one()

    def _filters(self, query: str, tag: str | None) -> list[ColumnElement[bool]]:
        if query.strip():
            self.index()
        return listing.filters(query, tag)

    def set_findings(
        self,
        session_id: str,
        revision: int,
        sparkline: Sequence[float] | None = None,
        onsets: int | None = None,
        conflicts: int | None = None,
        cost_usd: float | None = None,
    ) -> bool:
        """Record what an analysis of this revision found. False if the session has changed or gone since."""
        findings: dict[str, Any] = {
            "checked": True,
            "sparkline": None if sparkline is None else [float(point) for point in sparkline],
            "onsets": onsets,
            "conflicts": conflicts,
            "worst": None if onsets is None and conflicts is None else (onsets or 0) + (conflicts or 0),
        }
        if cost_usd is not None:
            findings["cost_usd"] = cost_usd
        statement = update(SESSIONS).where(SESSIONS.c.id == session_id, SESSIONS.c.revision == revision)
        with self._database.writing() as connection:
            return connection.execute(statement, findings).rowcount > 0

    def clear_findings(self) -> None:
        """Mark every session as not checked, for when the settings behind the findings change."""
        with self._database.writing() as connection:
            connection.execute(update(SESSIONS).where(SESSIONS.c.checked), saving.NO_FINDINGS)

    def unchecked(self) -> list[str]:
        """The ids of the sessions that have no findings yet, the newest first."""
        statement = select(SESSIONS.c.id).where(~SESSIONS.c.checked).order_by(SESSIONS.c.updated.desc())
        with self._database.reading() as connection:
            return list(connection.execute(statement).scalars())

    def count_unchecked(self) -> int:
        statement = select(func.count()).select_from(SESSIONS).where(~SESSIONS.c.checked)
        with self._database.reading() as connection:
            return connection.execute(statement).scalar_one()

    def index(self, progress: Progress = no_progress) -> None:
        """Bring the search index up to date. A search does so itself; calling this sooner spares it the wait."""
        search.catch_up(self._database, progress)

    def search(self, query: str, limit: int = 50, session_id: str | None = None) -> list[Hit]:
        """The messages that hold every word and "quoted phrase" of the query, the best first."""
        self.index()
        with self._database.reading() as connection:
            return search.hits(connection, query, limit, _row(connection, session_id).key if session_id else None)

    def set_tags(self, session_id: str, tags: Iterable[str]) -> None:
        names = {" ".join(tag.split()) for tag in tags} - {""}
        with self._database.writing() as connection:
            key = _row(connection, session_id).key
            connection.execute(delete(TAGS).where(TAGS.c.session == key))
            if names:
                connection.execute(insert(TAGS), [{"session": key, "tag": name} for name in names])

    def tags(self) -> list[str]:
        """Every tag in use."""
        with self._database.reading() as connection:
            return list(connection.execute(select(TAGS.c.tag).distinct().order_by(TAGS.c.tag)).scalars())

    def put_doc(self, kind: str, name: str, value: Any, session_id: str | None = None) -> None:
        """Keep a JSON value under a kind and a name, for one session or for the whole store."""
        data = to_json(value)
        with self._database.writing() as connection:
            key = None if session_id is None else _row(connection, session_id).key
            connection.execute(delete(DOCUMENTS).where(_documents(kind, session_id), DOCUMENTS.c.name == name))
            connection.execute(insert(DOCUMENTS), {"session": key, "kind": kind, "name": name, "value": data})

    def get_doc(self, kind: str, name: str, session_id: str | None = None) -> Any:
        """The value, or None if there is none."""
        return next(iter(self._docs(and_(_documents(kind, session_id), DOCUMENTS.c.name == name)).values()), None)

    def docs(self, kind: str, session_id: str | None = None) -> dict[str, Any]:
        """The values of one kind by name, in the order in which they were last put."""
        return self._docs(_documents(kind, session_id))

    def docs_by_session(self, kind: str, name: str) -> dict[str, bytes]:
        """Every session's value under this kind and name, by its id, as JSON."""
        statement = select(SESSIONS.c.id, DOCUMENTS.c.value).join(DOCUMENTS, DOCUMENTS.c.session == SESSIONS.c.key)
        with self._database.reading() as connection:
            rows = connection.execute(statement.where(DOCUMENTS.c.kind == kind, DOCUMENTS.c.name == name))
            return {row.id: row.value for row in rows}

    def _docs(self, condition: ColumnElement[bool]) -> dict[str, Any]:
        with self._database.reading() as connection:
            rows = connection.execute(select(DOCUMENTS).where(condition).order_by(DOCUMENTS.c.key)).all()
        with self._database.decoding():
            return {row.name: loads(row.value) for row in rows}

    def delete_doc(self, kind: str, name: str, session_id: str | None = None) -> None:
        with self._database.writing() as connection:
            connection.execute(delete(DOCUMENTS).where(_documents(kind, session_id), DOCUMENTS.c.name == name))


def _row(connection: Connection, session_id: str) -> Row[Any]:
    row = connection.execute(select(SESSIONS).where(SESSIONS.c.id == session_id)).first()
    if row is None:
        raise StoreError(f"The store has no session {session_id!r}.")
    return row


def _documents(kind: str, session_id: str | None) -> ColumnElement[bool]:
    owner = None if session_id is None else select(SESSIONS.c.key).where(SESSIONS.c.id == session_id).scalar_subquery()
    return and_(DOCUMENTS.c.session == owner, DOCUMENTS.c.kind == kind)
