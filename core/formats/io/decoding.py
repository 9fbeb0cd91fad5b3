"""From a file's bytes to its records, one at a time, however the file was saved."""

from __future__ import annotations

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

import chardet

from ctxlab.core import limits
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Shape, Source
from ctxlab.core.text.json_values import loads, whole_number

HEAD_BYTES = limits.MB  # looked at to find a file's encoding and shape
HEAD_LINES = 20
STRAY_NULS = 20  # a tool's output may leave a few in a text; a megabyte of anything binary has thousands
BATCH_BYTES = 64 * 1024
READ_CHARS = 4 * limits.MB
CUT_MARGIN = 16  # an error this near the end of what was read may be only a token cut in two

# Offered every encoding that it knows, a detector reads short Western text as Baltic, Arabic or Korean.
CODE_PAGES = {"cp1252": "Windows-1252", "cp932": "Shift JIS", "cp1251": "Windows-1251", "gb18030": "GBK"}

_BETWEEN = re.compile(r"[\s,\ufeff\0]*")
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[\]{"]|\[\s*\Z')
_SPEAKER = re.compile(r'[^{}"\n]{1,40}[:：]')
# JSON as it is pasted: in a code fence, or under comment lines.
_WRAPPER = re.compile(r'\s*+(?:(?:```|//).*\n\s*+)++(?=\{\s*"|\[\s*[{"])')
_parse = json.JSONDecoder(strict=False, parse_int=whole_number).raw_decode
_TOO_LONG = b"a line past the limit"

Numbered = Iterator[tuple[int | None, Any]]


class _TextView(io.TextIOWrapper):
    def close(self) -> None:
        """The stream is its opener's to close. Doing so when collected would warn of a file left open."""


def encoding_of(head: bytes) -> str:
    """A Unicode encoding or one of `CODE_PAGES`. Logs are nearly all ASCII, so the first other line decides."""
    # A log that was emptied under its writer starts with zeros, which would pass for UTF-32.
    unicode = "utf-8" if head.startswith(bytes(4)) else json.detect_encoding(head)
    if unicode != "utf-8" or head.isascii():
        return unicode
    line = next(line for line in io.BytesIO(head) if not line.isascii())
    found = chardet.detect(line, max_bytes=len(line), include_encodings=["utf-8", *CODE_PAGES])["encoding"]
    return codecs.lookup(found or "utf-8").name


def decode(stream: IO[bytes], source: Source) -> Numbered:
    """Each record of a seekable stream, with the line it starts on. Sets `source.shape`."""
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    encoding = encoding_of(head)
    if encoding in CODE_PAGES and b"\0" not in head:
        source.note(f"The file is not UTF-8. It was read as {CODE_PAGES[encoding]}.")
    start = head.decode(encoding, "replace").lstrip("\ufeff \t\r\n")
    if not start and len(head) < HEAD_BYTES:
        raise FormatError("The file is empty.")
    source.shape = _shape(start)
    if start[:1] == "{" and "\n" not in start.rstrip():  # one line so far: a compact document, or a log's first line
        is_log = source.filename.lower().endswith((".jsonl", ".ndjson")) or _has_second_line(stream, encoding)
        source.shape = "lines" if is_log else "object"
    if source.shape == "lines" and encoding.startswith("utf-8"):
        return _lines(stream, source)
    text = _TextView(stream, encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
    if source.shape == "lines":
        return _lines(text, source)
    if source.shape != "text":
        return _values(text, source)
    if start.count("\0") > STRAY_NULS or "\0" in start[:16]:
        raise FormatError("This is a binary file, not a transcript.")
    whole = text.read(limits.MAX_RECORD + 1)
    if len(whole) > limits.MAX_RECORD:
        raise limits.too_large("The text", limits.MAX_RECORD)
    whole = _valid(whole, source).lstrip("\ufeff")
    if wrapper := _WRAPPER.match(whole):
        body = whole[wrapper.end() :].rstrip().removesuffix("```")
        return decode(io.BytesIO(("\n" * wrapper[0].count("\n") + body).encode()), source)  # line numbers stay true
    return iter([(None, whole)])


def _valid(text: str, source: Source) -> str:
    """Text read with `surrogateescape`, with a mark in place of the bytes that were not UTF-8."""
    try:
        text.encode()
    except UnicodeEncodeError:
        source.note("Some bytes are not UTF-8. Each was read as \ufffd.")
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    return text


def _shape(start: str) -> Shape:
    lines = [line for line in start.split("\n", 10 * HEAD_LINES)[:-1] if line.strip()][:HEAD_LINES]
    whole = [line[0] in "{[" and line.rstrip()[-1] in "}]" and _parses(line) for line in lines]
    if start[:1] == "[" and _JSON_START.match(start):
        return "lines" if whole[:1] == [True] and start[len(lines[0]) :].strip() else "array"
    # Most lines will do, since the first may be damaged. But a pasted conversation may quote JSON.
    if any(whole[:1]) or (sum(whole) * 2 >= len(whole) > 1 and not _SPEAKER.match(start)):
        return "lines"
    return "object" if _JSON_START.match(start) or start[:1] in ("{", "") else "text"


def _has_second_line(stream: IO[bytes], encoding: str) -> bool:
    """Looks a block at a time, since the first line may hold an image of many megabytes."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    begun = ended = found = False
    while not found and stream.tell() <= limits.MAX_RECORD and (block := stream.read(HEAD_BYTES)):
        text = decoder.decode(block)
        if not begun:
            text, begun = text.lstrip(), True
        if not ended:
            _, line_end, text = text.partition("\n")
            ended = bool(line_end)
        found = bool(text.strip())
    stream.seek(0)
    return found


def _parses(line: str) -> bool:
    try:
        _parse(line)
    except (ValueError, RecursionError):
        return False
    return True


def _next_line(stream: IO[Any]) -> Any:
    """Read in pieces, because one call would hold twice the limit before we could refuse the line."""
    piece = stream.readline(READ_CHARS)
    pieces, size = [piece], len(piece)
    while len(piece) == READ_CHARS and piece[-1:] not in ("\n", b"\n") and size <= limits.MAX_RECORD:
        pieces.append(piece := stream.readline(READ_CHARS))
        size += len(piece)
    return _TOO_LONG if size > limits.MAX_RECORD else piece[:0].join(pieces)


def _lines(stream: IO[Any], source: Source) -> Numbered:
    number = 0
    while True:
        batch: list[tuple[int, Any]] = []  # its depth is checked at once, which costs far less than line by line
        size = 0
        while size < BATCH_BYTES and (line := _next_line(stream)):
            number, size = number + 1, size + len(line)
            if line is _TOO_LONG:
                break
            try:
                batch.append((number, loads(line)))
            except (ValueError, RecursionError):
                batch += [(number, record) for record in parse_line(line, number, source)]
        yield from _shallow(batch, source) if limits.too_deep(*[record for _, record in batch]) else batch
        if not line:
            return
        if line is _TOO_LONG:
            source.line = number
            raise limits.too_large("The line", limits.MAX_RECORD)


def _shallow(records: list[tuple[int, Any]], source: Source) -> Numbered:
    for line, record in records:
        source.line = line
        if limits.too_deep(record):
            source.skip(limits.TOO_DEEP)
        else:
            yield line, record


def parse_line(line: str | bytes, number: int, source: Source) -> list[Any]:
    """The records on one line of JSONL: usually one, none if it is blank, and more if writers collided."""
    source.line = number
    records = []
    text = line if isinstance(line, str) else _valid(line.decode("utf-8", "surrogateescape"), source)
    try:
        at = _skip(text, 0)
        while at < len(text):
            record, at = _parse(text, at)
            records.append((number, record))
            at = _skip(text, at)
    except RecursionError:
        source.skip(limits.TOO_DEEP)
    except ValueError as error:
        source.skip(_complaint(error, "line"))
    return [record for _, record in _shallow(records, source)]


def _skip(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    return between.end() if between else at


def _is_cut(error: ValueError) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or error.pos >= len(error.doc) - CUT_MARGIN
    )


def _complaint(error: ValueError, what: str) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return f"The {what} is not valid JSON: {error}."
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
        return f"The {what} is cut off: its JSON ends too soon."
    return f"The {what} is not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}."


def _values(stream: IO[str], source: Source) -> Numbered:
    """The items of a JSON list, or the objects of a file, holding little more than one at a time."""
    text, at, line, ended = "", 0, 1, False
    in_list = False
    while True:
        start = _skip(text, at)
        line += text.count("\n", at, start)
        source.line, at = line, start
        if source.shape == "array" and text[at : at + 1] == ("]" if in_list else "["):
            in_list, at = not in_list, at + 1
            continue
        if at == len(text) and ended and not in_list:
            return
        try:
            record, end = _parse(text, at)
        except RecursionError:
            raise FormatError(limits.TOO_DEEP) from None
        except ValueError as error:
            if ended or not _is_cut(error):
                source.line = line + text.count("\n", at, getattr(error, "pos", at))
                raise FormatError(_complaint(error, "file")) from None
            if len(text) - at > limits.MAX_RECORD:
                raise limits.too_large("One JSON value", limits.MAX_RECORD) from None
            # Reading three times as much again keeps the parses that fail to a third of the work.
            more = stream.read(min(max(READ_CHARS, 3 * (len(text) - at)), limits.MAX_RECORD + 1 - (len(text) - at)))
            text, at, ended = text[at:] + _valid(more, source), 0, not more
            continue
        yield from _shallow([(line, record)], source)
        line += text.count("\n", at, end)
        at = end
