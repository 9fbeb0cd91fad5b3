"""A table with a row for each message, as spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from ctxlab.core import limits
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers import plain_text
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Message, Session
from ctxlab.core.providers.authors import require_role, role_of
from ctxlab.core.providers.chat import read_message
from ctxlab.core.text.json_values import Record, as_text
from ctxlab.core.text.times import as_time, unread_time

NAME = "csv"
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # rows; a title and a few notes may come first
HEAD_CHARS = 100_000
_GROUPS = ("conversation", "conv", "convo", "session", "chat", "thread", "dialogue", "dialog", "ticket", "case")
COLUMNS = {
    "role": ("role", "speaker", "sender", "from", "author"),
    "content": ("content", "text", "message", "value", "utterance"),
    "conversation": tuple(name + suffix for suffix in ("id", "uuid", "no", "number", "") for name in _GROUPS),
    "timestamp": ("timestamp", "time", "createdat", "datetime", "date"),
    "model": ("model",),
}


class _Layout(NamedTuple):
    delimiter: str
    first_row: int
    columns: dict[str, int]
    width: int


def _rows(text: str | Iterable[str], delimiter: str, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD))  # the module has only this global setting
    lines = io.StringIO(text, newline=None) if isinstance(text, str) else text
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _columns(row: list[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell).lower() for cell in row]
    found = {column: next((name for name in choices if name in names), None) for column, choices in COLUMNS.items()}
    return {column: names.index(name) for column, name in found.items() if name}


def conversation_of(record: Record) -> str:
    """The conversation that a JSON message names under one of the column names for that, if any."""
    key = _conversation_key(tuple(record))
    return as_text(record[key]) if key and isinstance(record[key], str | int | float) else ""


@lru_cache
def _conversation_key(keys: tuple[str, ...]) -> str | None:
    index = _columns(list(keys)).get("conversation")
    return None if index is None else keys[index]


def _layout(text: str) -> _Layout | None:
    heads = {delimiter: list(islice(_rows(text[:HEAD_CHARS], delimiter), HEADER_WITHIN)) for delimiter in DELIMITERS}
    for number in range(HEADER_WITHIN):
        for delimiter, rows in heads.items():
            if number < len(rows) and {"role", "content"} <= (columns := _columns(rows[number])).keys():
                return _Layout(delimiter, number + 1, columns, len(rows[number]))
    for delimiter, rows in heads.items():  # no header: a role and a text
        if any(rows) and all(len(row) == 2 and role_of(row[0]) for row in rows if row):
            return _Layout(delimiter, 0, {"role": 0, "content": 1}, 2)
    return None


def recognise(text: Any) -> bool:
    layout = _layout(text)
    if layout is None or layout.first_row <= 1:
        return layout is not None
    above = "\n".join(text[:HEAD_CHARS].splitlines()[: layout.first_row - 1])
    return not (plain_text.recognise(above) and plain_text.recognise(text))  # a pasted conversation may quote a table


def _is_row(line: str, layout: _Layout) -> bool:
    cells = next(_rows([line], layout.delimiter))
    return len(cells) >= layout.width and role_of(cells[layout.columns["role"]]) is not None


def _is_well_quoted(lines: list[str], delimiter: str) -> bool:
    try:
        list(_rows(lines, delimiter, strict=True))
    except csv.Error:
        return False
    return True


def _all_rows(text: str, layout: _Layout, source: Source) -> Iterator[list[str]]:
    """Each row. A quote that is never closed would swallow the rows below it, so there its row ends with its line."""
    lines = io.StringIO(text, newline=None).readlines()
    start = 0
    while start < len(lines):
        source.line = start + 1
        rows = _rows((lines[number] for number in range(start, len(lines))), layout.delimiter)
        row, own = next(rows), lines[start : start + rows.line_num]
        holds_rows = any(_is_row(line, layout) for line in own[1:])
        if holds_rows and not _is_well_quoted(own, layout.delimiter):
            source.note("A quote is not closed, so the row was taken to end with its line.")
            row, own = next(_rows([own[0].rstrip("\n")], layout.delimiter)), own[:1]
        elif holds_rows:
            source.note("A quoted cell holds lines that look like rows. If they are rows, close the quote above them.")
        elif start + len(own) == len(lines) and list(_rows([*own, "\n", "end"], layout.delimiter))[-1:] != [["end"]]:
            source.note("The file is cut off or has an unclosed quote, so its last message may be wrong.")
        start += len(own)
        yield row


def _filled_rows(text: str, layout: _Layout, source: Source) -> Iterator[list[str]]:
    for row in islice(_all_rows(text, layout, source), layout.first_row, None):
        is_rule = layout.delimiter == "|" and not "".join(row).strip("-: ")  # under a Markdown table's header
        if any(map(str.strip, row)) and not is_rule and _columns(row[: layout.width]) != layout.columns:
            yield row


def _in_time_order(messages: list[Message], source: Source) -> list[Message]:
    """Tables are often sorted with the newest row first, or by another column."""
    times = [message.time for message in messages if message.time is not None]
    if all(earlier <= later for earlier, later in pairwise(times)):
        return messages
    if len(times) < len(messages):
        source.note("The rows are not in time order, and some have no time, so they were read as they stand.")
        return messages
    source.note("The rows are not in time order. They were sorted by their times.")
    ordered = sorted(messages, key=lambda message: message.time or 0.0)
    if times[0] > times[-1] and ordered[0].role == "assistant":  # rows that share a time are backwards too
        ordered = sorted(messages, key=lambda message: message.time or 0.0, reverse=True)[::-1]
    return [replace(message, id=str(index)) for index, message in enumerate(ordered)]


def read(texts: Iterable[Any], source: Source) -> Iterator[Session]:
    text = next(iter(texts))
    layout = _layout(text)
    assert layout is not None
    conversations: dict[str, list[Message]] = defaultdict(list)
    unread_times: list[str] = []
    names: list[str] = []

    def add(row: list[str]) -> None:
        if any(map(str.strip, row[layout.width :])):
            raise FormatError(f"The row has more cells than the header. Quote text that holds {layout.delimiter!r}.")
        if len(row) <= max(layout.columns["role"], layout.columns["content"]):
            raise FormatError("The row has too few cells.")
        cells = {column: row[index].strip() for column, index in layout.columns.items() if index < len(row)}
        is_output = require_role(cells["role"], "The row") == "tool"  # a table has no calls for it to answer
        if cells.get("timestamp") and as_time(cells["timestamp"]) is None and not unread_times:
            unread_times.append(cells["timestamp"])
            source.note(unread_time(cells["timestamp"]))
        # Merged cells are saved as one value, and blanks below it.
        names.append(cells.pop("conversation", "") or next(reversed(names), ""))
        messages = conversations[names[-1]]
        message = read_message(cells | {"role": "user"} if is_output else cells, str(len(messages)))
        messages.append(replace(message, author="tool" if is_output else message.author, raw=[cells]))

    list(source.each(_filled_rows(text, layout, source), add))
    source.line = None
    for name, listed in conversations.items():
        messages = _in_time_order(listed, source)
        yield make_session(source, NAME, session_id(NAME, source.filename, name, opening(messages)), messages)


FORMAT = Format(NAME, "CSV", recognise, read, shape="text", suffix=".csv")
