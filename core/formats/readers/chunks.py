"""Retrieved chunks: a list of strings, or of objects with a text and perhaps a date and a priority."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_session, peek
from ctxlab.core.formats.readers.shared.log import own_records
from ctxlab.core.identity import content_key, session_id
from ctxlab.core.model import Message, Session, Text
from ctxlab.core.providers.blocks import joined_text
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, first
from ctxlab.core.text.times import as_time, unread_time

NAME = "chunks"
LISTS = ("chunks", "documents", "passages", "contexts")
TEXTS = ("text", "page_content", "content", "chunk", "document")
DATES = ("date", "updated_at", "timestamp", "time", "published", "created_at")
_NOT_CHUNKS = frozenset({"sessionId", "role", "from", "sender", "speaker", "author", "observation", "action"})


def _text_key(chunk: Any) -> str | None:
    return next((key for key in TEXTS if isinstance(as_dict(chunk).get(key), str)), None)


def _is_chunk(record: Any) -> bool:
    return isinstance(record, str) or (_text_key(record) is not None and _NOT_CHUNKS.isdisjoint(record))


def _list_key(record: Any) -> str | None:
    return next((key for key in LISTS if any(map(_is_chunk, as_list(as_dict(record).get(key))))), None)


def recognise(record: Any) -> bool:
    return _is_chunk(record) or _list_key(record) is not None


def _fact(chunk: Any, *keys: str) -> Any:
    return first(as_dict(as_dict(chunk).get("metadata")) | as_dict(chunk), *keys)


def _message(chunk: Any, id: str) -> Message:
    if not isinstance(chunk, str) and _text_key(chunk) is None:
        raise FormatError(f"Chunk {id} has no text.")
    text = chunk if isinstance(chunk, str) else chunk[_text_key(chunk)]
    return Message(id, "user", (Text(text),), "client", as_time(_fact(chunk, *DATES)), raw=[chunk])


def _session(chunks: Iterable[Any], envelope: Record | None, source: Source) -> Session:
    messages = list(source.each_numbered(chunks, _message))
    if undated := [date for message in messages if message.time is None and (date := _fact(message.raw[0], *DATES))]:
        source.note(unread_time(undated[0]))
    given = [_fact(message.raw[0], "priority") for message in messages]
    priorities = [priority if isinstance(priority, (int, float)) else None for priority in given]
    meta = {"priorities": priorities} if any(priority is not None for priority in priorities) else {}
    title = as_name(_fact(envelope, "title", "query", "question"))
    key = _list_key(envelope)
    raw = {"key": key, "envelope": {**envelope, key: None}} if envelope and key else None
    return make_session(source, NAME, session_id(NAME, content_key(messages)), messages, title, meta=meta, raw=raw)


def read_chunks(chunks: Iterable[Any], name: str = "Chunks") -> Session:
    """A session of chunks that are already in memory."""
    source = Source(name, shape="array")
    session = _session(chunks, None, source)
    if source.report.skipped:
        raise FormatError(str(source.report.skipped[0]))
    return session


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    head, records = peek(records)
    if _list_key(head) is None:
        yield _session(records, None, source)
    else:
        yield from source.each(records, lambda record: _session(record[_list_key(record) or LISTS[0]], record, source))


def write(session: Session) -> list[Any]:
    sample = next((chunk for message in session.messages for chunk in own_records(message)), "")
    chunks = []
    for message in session.messages:
        old = next(iter(own_records(message)), None)
        key = _text_key(sample if old is None else old)
        chunks.append({**as_dict(old), key: joined_text(message.parts)} if key else joined_text(message.parts))
    return [{**session.raw["envelope"], session.raw["key"]: chunks}] if session.raw else chunks


FORMAT = Format(NAME, "RAG chunks", recognise, read, write, shape="array")
