"""Cursor's agent transcripts. They hold calls, but no results, ids, times or usage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message
from ctxlab.core.formats.readers.shared.log import Log, source_records
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Session
from ctxlab.core.providers.blocks import read_content
from ctxlab.core.providers.normalize import with_call_ids
from ctxlab.core.text.json_values import Record, has

NAME = "cursor"


def recognise(record: Any) -> bool:
    return has(record, "role", "message") and has(record["message"], "content") and "content" not in record


class _CursorLog(Log):
    def take(self, record: Record) -> None:
        if "role" in record or "message" in record:
            parts = read_content(record["message"]["content"])
            self.add(make_message(str(len(self.slots)), record.get("role"), parts, record, record.get("timestamp")))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    log = _CursorLog(source)
    log.feed(records)
    log.messages = with_call_ids(log.messages)
    if any(message.calls for message in log.messages) and not any(message.results for message in log.messages):
        source.note("Cursor does not record what its tools returned, so the context was larger than it seems here.")
    yield log.session(NAME, session_id(NAME, source.filename, opening(log.messages)))


FORMAT = Format(NAME, "Cursor", recognise, read, recover=source_records)
