"""A table with a row for each message, as spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.identity import opening, session_id
from ctxlab.core.formats.io import limits
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.io.times import as_time, unread_time
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.formats.wire.authors import require_role, role_of
from ctxlab.core.formats.wire.chat_reading import read_message
from ctxlab.core.model import Message, Session

NAME = "csv"
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # rows; a title and a few notes may come first
HEAD_CHARS = 100_000
COLUMNS = {
    "role": ("role", "speaker", "sender", "from", "author"),
    "content": ("content", "text", "message", "value", "utterance"),
    "conversation": ("conversationid", "conversation", "sessionid", "session", "chatid", "threadid", "dialogueid"),
    "timestamp": ("timestamp", "time", "createdat", "datetime", "date"),
    "model": ("model",),
}


class _Layout(NamedTuple):
    delimiter: str
    first_row: int
    columns: dict[str, int]
    width: int


def _rows(text: str, delimiter: str) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD))  # the module has only this global setting
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def _columns(row: list[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell).lower() for cell in row]
    found = {column: next((name for name in choices if name in names), None) for column, choices in COLUMNS.items()}
    return {column: names.index(name) for column, name in found.items() if name}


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
    return _layout(text) is not None


def _filled_rows(text: str, layout: _Layout, source: Source) -> Iterator[list[str]]:
    rows = _rows(text, layout.delimiter)
    number = 0
    while True:
        source.line = rows.line_num + 1
        if (row := next(rows, None)) is None:
            return
        number += 1
        if number > layout.first_row and any(map(str.strip, row)) and _columns(row[: layout.width]) != layout.columns:
            yield row


def _is_cut_off(text: str, delimiter: str) -> bool:
    """Whether the text ends inside a quoted cell, which would then swallow whatever is added to it."""
    return list(_rows(f"{text}\nend", delimiter))[-1:] != [["end"]]


def read(texts: Iterable[Any], source: Source) -> Iterator[Session]:
    text = next(iter(texts))
    layout = _layout(text)
    assert layout is not None
    conversations: dict[str, list[Message]] = defaultdict(list)
    unread_times: list[str] = []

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
        messages = conversations[cells.pop("conversation", "")]
        message = read_message(cells | {"role": "user"} if is_output else cells, str(len(messages)))
        messages.append(replace(message, author="tool" if is_output else message.author, raw=[cells]))

    list(source.each(_filled_rows(text, layout, source), add))
    if _is_cut_off(text, layout.delimiter):
        source.note("The file is cut off or has an unclosed quote, so its last message may be wrong.")
    for name, messages in conversations.items():
        yield make_session(source, NAME, session_id(NAME, source.filename, name, opening(messages)), messages)


FORMAT = Format(NAME, "CSV", recognise, read, shape="text", suffix=".csv")
