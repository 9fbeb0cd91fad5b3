"""A `.decay` file that several threads and processes write."""

from __future__ import annotations

import json
import logging
import os
import stat
from datetime import datetime
from pathlib import Path

from msgspec.structs import asdict

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.export.writing import OWNER_ONLY
from ctxlab.core.formats.readers.decay import DecayState, journal_beside, read_state
from ctxlab.core.text.json_values import dumps, loads
from ctxlab.storage.locks import WriteLock

log = logging.getLogger("ctxlab.detector")


def open_private(path: str, flags: int) -> int:
    """An `opener` for files that hold a conversation's text."""
    return os.open(path, flags, OWNER_ONLY)


class DecayFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path)))  # the app may change its folder later
        self.journal = journal_beside(self.path)
        self._draft = self.path.with_name(f".{self.path.name}.tmp")
        self.locked = WriteLock(self.path).held  # for this file and its journal

    def read(self) -> DecayState | None:
        """The file's state, or None if there is no file."""
        try:
            return read_state(loads(self.path.read_bytes()))
        except FileNotFoundError:
            return None
        except FormatError as error:
            raise FormatError(f"{self.path}: {error}") from error
        except (ValueError, RecursionError) as error:
            raise FormatError(f"{self.path}: It is not valid JSON ({error}).") from error

    def read_or_set_aside(self) -> DecayState | None:
        """Like `read`, for a writer that holds the lock: a damaged file is renamed."""
        try:
            return self.read()
        except FormatError as error:
            aside = self.path.with_name(f"{self.path.name}.{datetime.now():%Y%m%d-%H%M%S-%f}.damaged")
            self.path.rename(aside)
            log.warning("%s It was set aside as %s, and a new fingerprint begins.", error, aside.name)
            return None

    def write(self, state: DecayState) -> None:
        """Replace the file in one step. The caller holds the lock."""
        # Text is escaped to ASCII, so that the file reads the same in any locale. msgspec is quicker with the floats.
        fields = [
            f'  "{key}": {dumps(value) if key.endswith("_vector") else json.dumps(value)}'
            for key, value in asdict(state).items()
        ]
        try:
            mode = stat.S_IMODE(self.path.stat().st_mode)
        except FileNotFoundError:
            mode = OWNER_ONLY
        self._draft.unlink(missing_ok=True)  # a killed writer's
        try:
            with open(self._draft, "xb", opener=open_private) as file:
                file.write(("{\n" + ",\n".join(fields) + "\n}\n").encode())
            if mode != OWNER_ONLY:
                self._draft.chmod(mode)
            self._draft.replace(self.path)
        except OSError:
            self._draft.unlink(missing_ok=True)
            raise

    def delete(self, *, journal: bool) -> None:
        with self.locked():
            self.path.unlink(missing_ok=True)
            if journal:
                self.journal.unlink(missing_ok=True)
