"""A session as the pieces that are stored, so that a log that has grown rewrites only its last ones.

This encoding is part of the schema: it spells out the field names of `core.model`.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import msgspec
import zstandard
from msgspec.structs import replace

from ctxlab.core.model import Message, Session
from ctxlab.core.text.json_values import jsonable

T = TypeVar("T")

HEADER, MESSAGES, SLOTS = "header", "messages", "slots"
PIECE_MESSAGES = 32  # about 100 kB of an agent's log: few rows to write, and little to rewrite
PIECE_SLOTS = 128
COMPRESS_FROM = 1024  # bytes; less gains nothing
COMPRESSION = 1  # zstd's level: a quarter of the bytes, in less time than the rest would take to write
THREADS = 2
THREAD_PIECES = 32  # given to a thread at a time
_MSGPACK, _JSON = b"m", b"j"

_Value = tuple[str, int, Any]  # a piece before it is encoded

_encoder = msgspec.msgpack.Encoder(enc_hook=jsonable)


class StoredPiece(NamedTuple):
    kind: str
    position: int
    digest: bytes
    data: bytes


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def to_json(value: Any) -> bytes:
    return json.dumps(msgspec.to_builtins(value, enc_hook=jsonable), separators=(",", ":")).encode()


def _unpacked(stored: bytes) -> bytes:
    try:
        return zstandard.decompress(stored) if stored.startswith(zstandard.FRAME_HEADER) else stored
    except (zstandard.ZstdError, MemoryError) as error:
        raise ValueError(f"a piece cannot be unpacked: {error}") from error


def _piece(kind: str, position: int, value: Any, compressor: zstandard.ZstdCompressor) -> StoredPiece:
    try:
        data = _MSGPACK + _encoder.encode(value)
    except (UnicodeEncodeError, OverflowError):  # a lone surrogate, or an integer beyond 64 bits
        data = _JSON + to_json(value)
    # zstandard's result keeps a buffer as large as its input, and the copy lets that go.
    stored = bytes(memoryview(compressor.compress(data))) if len(data) >= COMPRESS_FROM else data
    return StoredPiece(kind, position, digest_of(data), stored)  # the digest does not depend on zstd's version


def _decode(data: bytes, type: type[T]) -> T:
    if data[:1] == _MSGPACK:
        return msgspec.msgpack.decode(memoryview(data)[1:], type=type)
    return msgspec.convert(json.loads(data[1:]), type)


def split(session: Session) -> list[StoredPiece]:
    """The pieces of a session. Its id and source are left out: they say where it is, not what it is."""
    slots = session.raw if isinstance(session.raw, list) else []
    header = replace(session, id="", source="", messages=(), raw=[] if slots else session.raw)
    values: list[_Value] = [(HEADER, 0, header)]
    for kind, items, size in ((MESSAGES, session.messages, PIECE_MESSAGES), (SLOTS, slots, PIECE_SLOTS)):
        values += [(kind, start // size, items[start : start + size]) for start in range(0, len(items), size)]
    if len(values) <= THREAD_PIECES:
        return _pieces(values)
    with ThreadPoolExecutor(THREADS) as pool:  # hashing and compressing let go of the interpreter's lock
        shares = (values[start : start + THREAD_PIECES] for start in range(0, len(values), THREAD_PIECES))
        return [piece for share in pool.map(_pieces, shares) for piece in share]


def _pieces(values: list[_Value]) -> list[StoredPiece]:
    compressor = zstandard.ZstdCompressor(COMPRESSION)
    return [_piece(*value, compressor) for value in values]


def messages_in(data: bytes) -> list[Message]:
    return _decode(_unpacked(data), list[Message])


def slots_in(data: bytes) -> list[Any]:
    return _decode(_unpacked(data), list[Any])


def join(pieces: Iterable[StoredPiece], id: str, source: str) -> Session:
    """The session that these pieces, in order of position, were split from. Raises ValueError if one is damaged."""
    header, messages, slots = None, [], []
    for piece in pieces:
        data = _unpacked(piece.data)
        if digest_of(data) != piece.digest:
            raise ValueError(f"a piece of session {id} fails its checksum")
        if piece.kind == HEADER:
            header = _decode(data, Session)
        elif piece.kind == MESSAGES:
            messages += _decode(data, list[Message])
        else:
            slots += _decode(data, list[Any])
    if header is None:
        raise ValueError(f"session {id} has lost its header")
    return replace(header, id=id, source=source, messages=tuple(messages), raw=slots or header.raw)
