"""Reads sessions from wherever a user points: a transcript, a zip, a folder, or another Context Lab store."""

from __future__ import annotations

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ctxlab.core import formats
from ctxlab.core.errors import FormatError, StoreError
from ctxlab.core.formats import FileRead, Problem, ReadReport
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress

if TYPE_CHECKING:
    from ctxlab.storage.merge_stores import StoreMerger

SQLITE = b"SQLite format 3\0"


def read_path(
    path: Path, report: ReadReport, progress: Progress = no_progress, carrier: StoreMerger | None = None
) -> Iterator[Session]:
    path = Path(os.path.expanduser(path))  # which, unlike `Path`, leaves an unknown user's name as it is
    start = b""
    with suppress(OSError):  # the formats word every reason why a path cannot be read
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(len(SQLITE))
    return _read_store(path, str(path), report, carrier) if start == SQLITE else formats.read(path, report, progress)


def read_upload(data: bytes, name: str, report: ReadReport, carrier: StoreMerger | None = None) -> Iterator[Session]:
    if not data.startswith(SQLITE):
        yield from formats.read_bytes(data, name, report)
        return
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "upload.db")).write_bytes(data)
        yield from _read_store(path, name, report, carrier)


def _read_store(path: Path, name: str, report: ReadReport, carrier: StoreMerger | None) -> Iterator[Session]:
    """It reads a copy, because opening a store may migrate it, and a source is never changed."""
    from ctxlab.storage.database import open_unchanged  # SQLAlchemy is slow to import
    from ctxlab.storage.store import Store

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "store.db")
        try:
            with closing(open_unchanged(path)) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
            with Store(copy) as store:
                rows = store.sessions()
                report.files.append(entry := FileRead(name, "store"))
                if carrier:
                    carrier.take_store(store, name, report)
                for row in rows:
                    try:
                        session = store.load(row.id)
                    except StoreError:
                        report.skipped.append(Problem(name, None, f"The session {row.title!r} is damaged."))
                        continue
                    entry.sessions, entry.messages = entry.sessions + 1, entry.messages + row.messages
                    yield carrier.take_session(store, session, name, report) if carrier else session
        except (sqlite3.Error, StoreError) as error:
            raise FormatError(f"{name} cannot be read as a store: {str(error).replace(str(copy), name)}") from error
