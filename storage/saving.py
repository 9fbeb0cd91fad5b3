"""Putting a session into the store: as new, as a stored one that has grown, or not at all."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from ctxlab.core.formats import reread
from ctxlab.core.formats.readers import decay, journal
from ctxlab.core.formats.readers.agents.claude_code.queue import ABSORBED_ID
from ctxlab.core.model import Message, Session
from ctxlab.core.text.tokens import message_tokens
from ctxlab.storage import derived, pieces
from ctxlab.storage.pieces import StoredPiece
from ctxlab.storage.tables import PIECES, SESSIONS

Status = Literal["added", "updated", "unchanged"]

NO_FINDINGS = {"checked": False, **dict.fromkeys(("sparkline", "onsets", "conflicts", "worst", "gaps"))}

_ADD_SESSION, _ADD_PIECES = insert(SESSIONS), insert(PIECES)
_FAMILY = select(SESSIONS).where(SESSIONS.c.family == bindparam("family")).order_by(SESSIONS.c.messages.desc())
_DIGESTS = select(PIECES.c.kind, PIECES.c.position, PIECES.c.digest, PIECES.c.key).where(
    PIECES.c.session == bindparam("session")
)


class Saved(NamedTuple):
    id: str  # under which it is stored
    status: Status


class Draft:
    """A session made ready to store. That is most of the work, and is done before the write lock is taken."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.pieces = pieces.split(session)
        self.digest = pieces.digest_of(b"".join(piece.digest for piece in self.pieces)).hex()
        times = [message.time for message in session.messages if message.time is not None]
        model = session.model
        self.columns = {
            "title": session.title,
            "title_key": session.title.casefold(),
            "keywords": _keywords(session, model),
            "format": session.format,
            "source": session.source,
            "parent": session.parent,
            "model": model,
            "messages": len(session.messages),
            "turns": len(session.turns),
            "tokens": sum(map(message_tokens, session.messages)),
            "started": min(times, default=None),
            "updated": max(times, default=time.time()),
            "digest": self.digest,
            "partial_usage": False,
            **NO_FINDINGS,
            **derived.UNCOUNTED,
            **derived.UNPRICED,
        }


def _keywords(session: Session, model: str | None) -> str:
    filename = session.source.replace("\\", "/").rpartition("/")[2]
    return "\n".join([session.title, filename, session.format, model or ""]).casefold()


def stored_session(connection: Connection, row: Row[Any]) -> Session:
    columns = PIECES.c.kind, PIECES.c.position, PIECES.c.digest, PIECES.c.data
    found = connection.execute(select(*columns).where(PIECES.c.session == row.key).order_by(*columns[:2]))
    session = pieces.join((StoredPiece(*piece) for piece in found), row.id, row.source)
    return derived.with_whole_usage(session) if row.partial_usage else session


def save(connection: Connection, draft: Draft, overwrite: bool) -> Saved:
    session = draft.session
    family = session.id.partition("~")[0]
    rows = connection.execute(_FAMILY, {"family": family}).all()
    namesake = next((row for row in rows if row.id == session.id), None)
    if overwrite:
        rows = [namesake] if namesake else []
    for row in rows:
        if row.digest == draft.digest:
            if row.source != session.source:
                moved = {name: draft.columns[name] for name in ("source", "keywords")}
                connection.execute(update(SESSIONS).where(SESSIONS.c.key == row.key), moved)
            return Saved(row.id, "unchanged")
    relations = [(row, "newer" if overwrite else _relation(connection, row, draft)) for row in rows]
    for row, relation in sorted(relations, key=lambda pair: (pair[1] != "newer", pair[0] is not namesake)):
        if session.format == row.format == decay.NAME and not overwrite:  # the file forgets replies, and we do not
            return _update(connection, row, Draft(decay.accumulate(stored_session(connection, row), session)))
        if relation == "newer":
            return _update(connection, row, draft)
        if relation == "older":
            return Saved(row.id, "unchanged")
        if session.format == row.format == journal.NAME:  # its calls regroup as it grows, and the file keeps them all
            return _update(connection, row, draft)
    id = session.id if namesake is None else _sibling_id(family, {row.id for row in rows})
    added = connection.execute(_ADD_SESSION, {**draft.columns, "id": id, "family": family, "revision": 1})
    _write(connection, added.lastrowid, draft.pieces)
    return Saved(id, "added")


def _sibling_id(family: str, taken: set[str]) -> str:
    return next(id for number in range(2, len(taken) + 3) if (id := f"{family}~{number}") not in taken)


def _update(connection: Connection, row: Row[Any], draft: Draft) -> Saved:
    if row.digest == draft.digest:
        return Saved(row.id, "unchanged")
    stored = {tuple(found[:3]): found.key for found in connection.execute(_DIGESTS, {"session": row.key})}
    new = [piece for piece in draft.pieces if stored.pop(piece[:3], None) is None]
    if stored:
        stale = delete(PIECES).where(PIECES.c.key == bindparam("stale"))
        connection.execute(stale, [{"stale": key} for key in stored.values()])
    _write(connection, row.key, new)
    connection.execute(
        update(SESSIONS).where(SESSIONS.c.key == row.key), {**draft.columns, "revision": row.revision + 1}
    )
    return Saved(row.id, "updated")


def _write(connection: Connection, session: int, new: list[StoredPiece]) -> None:
    if new:
        connection.execute(_ADD_PIECES, [{"session": session, **piece._asdict()} for piece in new])


def _relation(connection: Connection, row: Row[Any], draft: Draft) -> Literal["newer", "older", "other"]:
    """What the draft is to a stored session. Only the pieces from the first that differs are read."""
    stored = sorted(connection.execute(_DIGESTS, {"session": row.key}))
    ours = {piece[:3] for piece in draft.pieces}
    theirs = [found for found in stored if found.kind == pieces.MESSAGES]
    shared = next((found.position for found in theirs if tuple(found[:3]) not in ours), len(theirs))

    def data(key: int) -> bytes:
        return bytes(connection.execute(select(PIECES.c.data).where(PIECES.c.key == key)).scalar_one())

    old = [message for found in theirs[shared:] for message in pieces.messages_in(data(found.key))]
    new = draft.session.messages[shared * pieces.PIECE_MESSAGES :]
    grown, shrunk = _continues(new, old), _continues(old, new)
    if grown and shrunk and isinstance(draft.session.raw, list) and stored[-1].kind == pieces.SLOTS:
        # The same messages: the copy with more of the log's other lines is the later one.
        slots = stored[-1].position * pieces.PIECE_SLOTS + len(pieces.slots_in(data(stored[-1].key)))
        grown = len(draft.session.raw) >= slots
    if not (grown or shrunk):  # an earlier release may have read the same records differently
        again = reread(stored_session(connection, row)).messages
        grown, shrunk = _continues(draft.session.messages, again), _continues(again, draft.session.messages)
    return "newer" if grown else "older" if shrunk else "other"


def _continues(later: Sequence[Message], earlier: Sequence[Message]) -> bool:
    """Whether a recording that held `earlier` can have grown into `later`."""
    # A prompt that only the queue records may get a line of its own later on.
    rest = (message for message in later if not message.id.startswith(ABSORBED_ID))
    for old in (message for message in earlier if not message.id.startswith(ABSORBED_ID)):
        new = next(rest, None)
        # A result that arrives late is placed ahead of the app's notes, and of what was typed meanwhile.
        while new and new.id != old.id and new.role == "tool" and old.role == "user":
            new = next(rest, None)
        if new is None or (new.id, new.role, new.parts[: len(old.parts)]) != (old.id, old.role, old.parts):
            return False
    return True
