"""Reads stored sessions again, so that they gain from mended readers."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.core.formats import Problem, ReadReport
from ctxlab.core.formats.readers import decay, journal
from ctxlab.core.formats.reparse import from_records
from ctxlab.core.model import Session


class Rereader:
    def __init__(self, report: ReadReport) -> None:
        self._report = report
        self._in_file = lru_cache(1)(self._read)  # one export holds many sessions

    def again(self, stored: Session) -> Session | None:
        """From the records that it holds or, failing that, from its file. The report says why it is None."""
        if stored.format in (decay.NAME, journal.NAME):  # the store has calls that such a file has since forgotten
            return stored
        found = from_records(stored, self._report) or self._in_file(_file_of(stored.source)).get(stored.id)
        if found is None:
            reason = f"{stored.title!r} keeps too little of its file, and the file is gone or no longer holds it."
            self._report.skipped.append(Problem(stored.source, None, reason))
            return None
        roles = {message.id: message.role for message in found.messages}
        if any(roles.get(message.id) != message.role for message in stored.messages):
            reason = f"The messages of {stored.title!r} are now divided differently. Check its plans and rulings."
            self._report.notes.append(Problem(stored.source, None, reason))
        return replace(found, source=stored.source)

    def _read(self, path: Path | None) -> dict[str, Session]:
        try:
            return {session.id: session for session in formats.read(path, self._report)} if path else {}
        except FormatError:
            return {}


def _file_of(source: str) -> Path | None:
    """The file itself, or the zip that holds it. An upload has only a name."""
    path = Path(source)
    return next((one for one in (path, *path.parents) if os.path.isfile(one)), None) if path.is_absolute() else None
