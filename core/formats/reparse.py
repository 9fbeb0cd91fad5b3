"""Reading a session again from the records that it holds, so that a stored one gains from a mended reader."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import ReadReport, Source
from ctxlab.core.formats.recognition import sessions_in
from ctxlab.core.formats.registry import FORMATS
from ctxlab.core.model import Session

_BY_NAME = {format.name: format for format in FORMATS}


def reread(session: Session) -> Session:
    """The session as today's readers read its records, with the same id, source, title and parent.

    It is the session itself if it was edited, or if its format keeps too little of the file, as traces do.
    """
    found = from_records(session, ReadReport())
    return session if found is None else replace(found, title=session.title)


def from_records(session: Session, report: ReadReport) -> Session | None:
    """The session read again from its records, with a new title. None if it keeps too little for that."""
    records = _records(session)
    if not records:
        return None
    source = Source(session.source, report, session.meta["shape"])
    found = next(sessions_in(enumerate(records, 1), source), None)  # any others are its subagents
    if found is None:
        return None
    meta = {**session.meta, **found.meta}
    return replace(found, id=session.id, source=session.source, parent=session.parent, meta=meta)


def _records(session: Session) -> list[Any] | None:
    format = _BY_NAME.get(session.format)
    from_file = "shape" in session.meta and not any(m.edited or m.raw is None for m in session.messages)
    recover = format and (format.recover or format.write)
    return recover(session) if from_file and recover else None
