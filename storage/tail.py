"""Reads what has been appended to a file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

# A file rewritten in place keeps its inode. Log lines hold ids and times, so this much of each end tells it apart.
MARK_BYTES = 512


class Appended(NamedTuple):
    restarted: bool  # the file is new, replaced or truncated, so `data` is its beginning
    data: bytes  # whole lines
    rest: bytes  # a last line without its end, which the next read returns again


class Tail:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        self._inode: int | None = None
        self._first = self._last = b""

    def read(self) -> Appended:
        with self.path.open("rb", buffering=0) as file:
            return self.read_from(file)

    def read_from(self, file: BinaryIO) -> Appended:
        """Like `read`, from the file already opened without buffering."""
        inode = os.fstat(file.fileno()).st_ino
        restarted = inode != self._inode or not self._marks_hold(file)
        if restarted:
            self.offset, self._inode, self._first, self._last = 0, inode, b"", b""
        file.seek(self.offset)
        read = file.read()
        data = read[: read.rfind(b"\n") + 1]
        self.offset += len(data)
        self._first += data[: MARK_BYTES - len(self._first)]
        self._last = (self._last + data[-MARK_BYTES:])[-MARK_BYTES:]
        return Appended(restarted, data, read[len(data) :])

    def _marks_hold(self, file: BinaryIO) -> bool:
        for start, mark in ((0, self._first), (self.offset - len(self._last), self._last)):
            file.seek(start)
            if file.read(len(mark)) != mark:
                return False
        return True
