"""ShareGPT datasets: conversations of `from` and `value`, whose calls have no ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_session, peek
from ctxlab.core.formats.readers.shared.log import own_records
from ctxlab.core.identity import content_key, session_id
from ctxlab.core.model import SYSTEM_ID, Message, Session, Text, ToolCall, ToolResult
from ctxlab.core.providers.blocks import as_blocks, call_input, joined_text, part_text
from ctxlab.core.providers.chat import read_message
from ctxlab.core.providers.normalize import with_call_ids
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, dumps, first, has, try_parse_json

NAME = "sharegpt"
LISTS = ("conversations", "conversation", "items", "messages")
SPEAKERS = {"system": "system", "user": "human", "assistant": "gpt", "tool": "human"}


def _list_key(record: Any) -> str | None:
    holder = as_dict(record)
    if "conversations" in holder:
        return "conversations"
    return next(
        (key for key in LISTS if any(has(turn, "from", "value") for turn in as_list(holder.get(key))[:3])), None
    )


def recognise(record: Any) -> bool:
    return has(record, "from", "value") or (
        (key := _list_key(record)) is not None and any(has(e, "from") or has(e, "role") for e in as_list(record[key]))
    )


def _message(entry: Record, id: str) -> Message:
    speaker, value = first(entry, "from", "role"), first(entry, "value", "content")
    if speaker != "function_call":
        return replace(read_message({"role": speaker, "content": value}, id), raw=[entry])
    calls = [
        ToolCall("", as_text(call.get("name")), as_text(call.get("arguments")))
        if isinstance(call, dict)
        else ToolCall("", "function", as_text(call))
        for call in as_blocks(try_parse_json(value))
    ]
    return Message(id, "assistant", tuple(calls), "model", raw=[entry])


def _session(entries: Iterable[Any], record: Record | None, source: Source) -> Session:
    outer = record or {}
    messages = with_call_ids(source.each_numbered(entries, _message))
    if system := as_name(outer.get("system")):
        messages.insert(0, Message(SYSTEM_ID, "system", (Text(system),), "client", raw=[]))
    id = session_id(NAME, outer.get("id"), content_key(messages))
    key = _list_key(record)
    raw = {"key": key, "envelope": {**outer, key: None}} if key else None
    tools = tuple(as_list(try_parse_json(outer.get("tools"))))
    return make_session(source, NAME, id, messages, as_name(outer.get("title")), tools=tools, raw=raw)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    head, records = peek(records)
    if has(head, "from"):
        yield _session(records, None, source)
    else:
        yield from source.each(records, lambda row: _session(row[_list_key(row) or LISTS[0]], row, source))


def _entries(message: Message) -> list[Record]:
    old = next(iter(own_records(message)), {})
    if old and not message.edited:
        return [old]
    values = [("observation", part_text(result)) for result in message.results]
    if text := joined_text(part for part in message.parts if type(part) is not ToolResult):
        values.append((SPEAKERS[message.role], text))
    if calls := [{"name": call.name, "arguments": call_input(call)} for call in message.calls]:
        values.append(("function_call", dumps(calls[0] if len(calls) == 1 else calls)))
    speaker_key, value_key = ("role", "content") if "role" in old else ("from", "value")
    return [{**old, speaker_key: speaker, value_key: value} for speaker, value in values]


def write(session: Session) -> list[Record]:
    entries = [entry for message in session.messages if message.id != SYSTEM_ID for entry in _entries(message)]
    if session.raw is None:
        return entries
    record = {**session.raw["envelope"], session.raw["key"]: entries}
    if as_name(record.get("system")):
        record["system"] = next((message.text for message in session.messages if message.id == SYSTEM_ID), "")
    return [record]


FORMAT = Format(NAME, "ShareGPT", recognise, read, write, shape="array")
