"""Files compressed with gzip or Zstandard, unpacked as they are read."""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import zstandard

SUFFIXES = (".gz", ".zst")
STEP_BYTES = 1024  # unpacked at a time; Zstandard can make 32 MB of that much, and no more
_GZIP_WINDOW = zlib.MAX_WBITS | 16
_SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18"  # pzstd starts its files with one

NewDecompressor = Callable[[], Any]


def plain_name(name: str) -> str:
    """What the file was called before it was compressed."""
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def decompressor_for(start: bytes) -> NewDecompressor | None:
    """How to unpack a file that starts with these four bytes, or None if it is not compressed."""
    if start.startswith(b"\x1f\x8b"):
        return lambda: zlib.decompressobj(_GZIP_WINDOW)
    if start in (zstandard.FRAME_HEADER, _SKIPPABLE_FRAME):
        return zstandard.ZstdDecompressor().decompressobj
    return None


class Unpacked(io.RawIOBase):
    """What a compressed stream holds, up to any damage. It can seek only to its start.

    The libraries' own readers will not do: Zstandard's cannot go back, and ends quietly where a file is cut off.
    """

    def __init__(self, packed: IO[bytes], new_decompressor: NewDecompressor) -> None:
        self._packed, self._new_decompressor = packed, new_decompressor
        self.damage: str | None = None  # known once the end has been reached
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (offset, whence) != (0, io.SEEK_SET):
            raise io.UnsupportedOperation("a compressed file is read from its start")
        self._blocks, self._block, self._position = self._unpack(), memoryview(b""), 0
        return 0

    def readinto(self, buffer: Any) -> int:
        self._block = self._block or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._block))
        buffer[:size], self._block = self._block[:size], self._block[size:]
        self._position += size
        return size

    def size(self, limit: int) -> int:
        """The unpacked size, counted no further than just past `limit`. What a header declares can be false."""
        total = 0
        for block in self._unpack():
            total += len(block)
            if total > limit:
                break
        self.seek(0)
        return total

    def _unpack(self) -> Iterator[bytes]:
        self._packed.seek(0)
        decompressor, rest = self._new_decompressor(), b""
        while data := rest or self._packed.read(STEP_BYTES):
            if decompressor.eof:  # a log that was appended to has several frames
                decompressor = self._new_decompressor()
            try:
                block = decompressor.decompress(data)
            except (zlib.error, zstandard.ZstdError) as error:
                self.damage = f"damaged ({error})"
                return
            rest = decompressor.unused_data
            if block:
                yield block
        if not decompressor.eof:
            self.damage = "cut off"
