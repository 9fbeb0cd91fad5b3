"""Deleted sessions, plans, comparisons and anchors, from where they can be put back."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Select, delete, insert, select, update

from ctxlab.core.errors import StoreError
from ctxlab.core.model import Session
from ctxlab.core.text.secrets import masked
from ctxlab.storage import documents, pieces, saving
from ctxlab.storage.database import Database
from ctxlab.storage.derived import with_whole_usage
from ctxlab.storage.documents import Work, add_work, work_on
from ctxlab.storage.erasing import scrub
from ctxlab.storage.pieces import StoredPiece
from ctxlab.storage.tables import PIECES, SESSIONS, TRASH

KEPT_DAYS = 30  # as desktop and mail programs keep theirs
SESSION = "session"
_IS_SESSION, _HAS_DATA = TRASH.c.kind == SESSION, TRASH.c.data.is_not(None)


class Deleted(NamedTuple):
    key: int
    kind: str  # "session", or the kind of a document
    name: str
    session_id: str | None
    time: float


class _Packed(msgspec.Struct):
    pieces: list[StoredPiece]
    work: Work
    partial_usage: bool
    updated: float | None = None  # a session without timestamps is dated by its import


class Trash:
    """Once a session is gone for good, its id and its file's path stay, so that a watcher does not bring it back."""

    def __init__(self, database: Database, drafts: Callable[[Sequence[Session]], list[saving.Draft]]) -> None:
        self._database, self._drafts = database, drafts

    def put_sessions(self, session_ids: Sequence[str]) -> list[int]:
        """Returns the keys to restore them by. Pieces are copied as they are, so a damaged session can go too."""
        keys = []
        for session_id in session_ids:
            with self._database.writing() as connection:
                row = connection.execute(select(SESSIONS).where(SESSIONS.c.id == session_id)).first()
                if row is None:
                    continue
                columns = PIECES.c.kind, PIECES.c.position, PIECES.c.digest, PIECES.c.data
                found = connection.execute(select(*columns).where(PIECES.c.session == row.key).order_by(*columns[:2]))
                held, work = [StoredPiece(*piece) for piece in found], work_on(connection, row.key)
                data = msgspec.msgpack.encode(_Packed(held, work, row.partial_usage, row.updated))
                connection.execute(delete(SESSIONS).where(SESSIONS.c.key == row.key))
                place = {"session_id": row.id, "family": row.family, "source": row.source}
                keys.append(_add(connection, SESSION, masked(row.title) or row.id, data, **place))
        return keys

    def put_doc(self, kind: str, name: str, session_id: str | None = None) -> list[int]:
        with self._database.writing() as connection:
            return discard(connection, kind, name, session_id)

    def contents(self) -> list[Deleted]:
        """The latest first."""
        columns = TRASH.c.key, TRASH.c.kind, TRASH.c.name, TRASH.c.session_id, TRASH.c.deleted
        statement = select(*columns).where(_HAS_DATA).order_by(TRASH.c.key.desc())
        with self._database.reading() as connection:
            return [Deleted(*row) for row in connection.execute(statement)]

    def restore(self, key: int) -> Deleted | None:
        """Put it back, beside whatever has taken its name since. Returns it as it is now, or None if it has gone."""
        with self._database.decoding(), self._database.writing() as connection:
            row = connection.execute(select(TRASH).where(TRASH.c.key == key, _HAS_DATA)).first()
            if row is None:
                return None
            name, session_id = row.name, row.session_id
            if row.kind == SESSION:
                packed = msgspec.msgpack.decode(row.data, type=_Packed)
                session = pieces.join(packed.pieces, session_id, row.source)
                (draft,) = self._drafts([with_whole_usage(session) if packed.partial_usage else session])
                draft.columns["updated"] = packed.updated or draft.columns["updated"]
                session_id = saving.save(connection, draft, overwrite=False).id
                add_work(connection, session_id, packed.work)
            elif session_id and not connection.execute(select(SESSIONS).where(SESSIONS.c.id == session_id)).first():
                raise StoreError(f"The session that the {row.kind} “{name}” belongs to is deleted. Restore that first.")
            else:
                name = documents.write_beside(connection, row.kind, name, session_id, row.data)
            connection.execute(delete(TRASH).where(TRASH.c.key == key))
        return Deleted(key, row.kind, name, session_id, row.deleted)

    def erase(self, keys: Sequence[int]) -> None:
        """Delete these for good. No word of an erased session stays in the store's bytes, or in its backups."""
        with self._database.writing() as connection:
            erases_session = not set(keys).isdisjoint(
                connection.execute(select(TRASH.c.key).where(_IS_SESSION)).scalars()
            )
            for key in keys:
                connection.execute(delete(TRASH).where(TRASH.c.key == key, TRASH.c.kind != SESSION))
                connection.execute(update(TRASH).where(TRASH.c.key == key), {"name": "", "data": None})
            # A session that was imported or deleted again since is wanted still. Earlier erasures are included, since
            # they may have been cut short.
            wanted = select(SESSIONS.c.id).union(select(TRASH.c.session_id).where(_IS_SESSION, _HAS_DATA))
            gone = select(TRASH.c.session_id).where(_IS_SESSION, TRASH.c.session_id.not_in(wanted))
            session_ids = set(connection.execute(gone).scalars()) if erases_session else set()
        scrub(self._database.path, session_ids, self._database.timeout)

    def expire(self) -> None:
        """Delete for good what has been here for `KEPT_DAYS`."""
        limit = time.time() - KEPT_DAYS * 24 * 3600
        if expired := [item.key for item in self.contents() if item.time < limit]:
            self.erase(expired)

    def holds(self, session: Session) -> bool:
        """Whether the user deleted this session, as a watched file gives it, and has not imported it again."""
        family = session.id.partition("~")[0]
        gone = select(TRASH.c.session_id.label("id"), TRASH.c.source).where(TRASH.c.family == family)
        stored = select(SESSIONS.c.id, SESSIONS.c.source).where(SESSIONS.c.family == family)

        def best_match(statement: Select[Any]) -> tuple[bool, bool]:
            # The file counts first, since a session whose id was taken is stored under another.
            matches = ((row.source == session.source, row.id == session.id) for row in connection.execute(statement))
            return max(matches, default=(False, False))

        with self._database.reading() as connection:
            return best_match(gone) > best_match(stored)


def discard(connection: Connection, kind: str, name: str, session_id: str | None) -> list[int]:
    """Move a document to the trash. Returns its key there, if there was one."""
    value = documents.read_one(connection, kind, name, session_id)
    if value is None:
        return []
    documents.write(connection, kind, name, session_id, None)
    return [_add(connection, kind, name, value, session_id=session_id)]


def _add(connection: Connection, kind: str, name: str, data: bytes, **place: str | None) -> int:
    values = {"kind": kind, "name": name, "deleted": time.time(), "data": data, **place}
    return connection.execute(insert(TRASH), values).lastrowid
