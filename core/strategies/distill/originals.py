"""Getting back what was cut. A handle is made from the text, so the same past gives the same notes."""

from __future__ import annotations

import logging
import os
import re
import stat
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ctxlab.core.text.keys import text_key

HANDLE_LENGTH = 12
HANDLE = re.compile(rf"[0-9a-f]{{{HANDLE_LENGTH}}}")
MAX_DAYS = 7
MAX_BYTES = 200 * 1024**2
SWEEP_SECONDS = 600
FRESH_SECONDS = 3600  # a file in use is written again this often, so that a sweep takes others first

log = logging.getLogger("ctxlab")


def handle_of(text: str) -> str:
    return text_key(text)[:HANDLE_LENGTH]


def path_of(handle: str, folder: str) -> Path:
    return Path(folder).expanduser().absolute() / f"cut-{handle}.txt"


def whereabouts(handle: str, folder: str | None) -> str:
    """How a note says where the whole text is."""
    return f"all in {path_of(handle, folder)}" if folder else f"handle {handle}"


class Originals:
    """Keeps texts in a folder, for its owner only. The oldest go once they are too old or too many."""

    def __init__(self) -> None:
        self._swept = 0.0
        self._written = 0  # bytes since then
        self._warned = False

    def keep(self, originals: Mapping[Path, str]) -> None:
        """See that each file exists and is fresh, since any process may have swept it since the last request.

        A full disk must not stop a request, so a failure is only logged.
        """
        for path, text in originals.items():
            try:
                self._keep(path, text)
            except OSError as error:
                if not self._warned:
                    log.warning("Context Lab cannot keep cut text in %s: %s.", path.parent, error.strerror)
                self._warned = True

    def _keep(self, path: Path, text: str) -> None:
        with suppress(FileNotFoundError):
            if stat.S_ISREG((status := path.lstat()).st_mode) and time.time() - status.st_mtime < FRESH_SECONDS:
                return
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if time.time() - self._swept > SWEEP_SECONDS or self._written > MAX_BYTES / 10:
            self._sweep(path.parent)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.", delete=False) as file:
            self._written += file.write(text.encode("utf-8", "replace"))
        os.replace(file.name, path)  # so that a link left in its place is replaced, not followed

    def _sweep(self, folder: Path) -> None:
        self._swept, self._written, total = time.time(), 0, 0
        ours = [(path.lstat(), path) for path in folder.glob(f"cut-{'[0-9a-f]' * HANDLE_LENGTH}.txt*")]
        for status, path in sorted(ours, key=lambda found: -found[0].st_mtime):
            total += status.st_size
            if total > 0.9 * MAX_BYTES or self._swept - status.st_mtime > MAX_DAYS * 86_400:
                path.unlink(missing_ok=True)
