"""Tells when a watched file has changed, and reads as little of it again as its kind allows."""

from __future__ import annotations

import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ctxlab.core import formats, limits
from ctxlab.core.errors import FormatError
from ctxlab.core.formats import ReadReport
from ctxlab.core.formats.io.compression import plain_name
from ctxlab.core.formats.io.decoding import HEAD_BYTES, encoding_of, parse_line
from ctxlab.core.formats.io.source import Source
from ctxlab.core.model import Session
from ctxlab.core.text.json_values import has, loads
from ctxlab.storage.tail import Tail

LOG_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = (".decay", ".json", ".traj", *LOG_SUFFIXES)  # what running apps write
# An agent's new log holds a few typed records of its settings, and no message until the user writes one.
OPENING_RECORDS = 20


class FileStamp(NamedTuple):
    modified: int
    size: int
    inode: int


def is_followed(name: str) -> bool:
    return plain_name(name).lower().endswith(SUFFIXES) and not name.startswith("._")


def stamp_of(path: Path) -> FileStamp | None:
    """None unless it is a plain file: reading a pipe would never end."""
    try:
        found = path.stat()
    except OSError:
        return None
    return FileStamp(found.st_mtime_ns, found.st_size, found.st_ino) if stat.S_ISREG(found.st_mode) else None


class FileFollower:
    """A log's lines are read and parsed once. Other files are rewritten whole by their apps, and are read whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stored: dict[str, Session] = {}  # as last given to the store
        self._tail = Tail(path)
        self._records: list[Any] = []
        self._lines = 0
        self._source = Source(str(path))
        self._by_line = path.suffix.lower() in LOG_SUFFIXES

    def read(self, report: ReadReport) -> list[Session]:
        """All the file's sessions. Raises `FormatError` or `OSError`."""
        size = self.path.stat().st_size
        if size > limits.MAX_FILE:
            raise limits.too_large("The file", limits.MAX_FILE)
        if not size:  # just made, or about to be written again
            self._tail = Tail(self.path)
            return []
        if self._by_line:
            records = self._appended()
            if self._by_line:
                report.skipped += self._source.report.skipped
                return self._sessions_in(records, report)
        return list(formats.read(self.path, report))

    def _sessions_in(self, records: list[Any], report: ReadReport) -> list[Session]:
        try:
            return list(formats.read_records(records, str(self.path), report)) if records else []
        except FormatError:
            if len(records) <= OPENING_RECORDS and all(has(record, "type") for record in records):
                return []
            raise

    def _appended(self) -> list[Any]:
        restarted, data, rest = self._tail.read()
        if restarted:
            self._records, self._lines, self._source = [], 0, Source(str(self.path))
        if not self._lines and not encoding_of((data or rest)[:HEAD_BYTES]).startswith("utf-8"):
            self._by_line = False  # lines are parsed as UTF-8
            return []
        for line in data.split(b"\n")[:-1]:
            self._lines += 1
            self._records += parse_line(line, self._lines, self._source)
        with suppress(ValueError, RecursionError):  # a last line is whole if it parses, and otherwise is waited for
            if isinstance(last := loads(rest), dict) and not limits.too_deep(last):
                return [*self._records, last]
        return self._records
