"""Session logs of the pi coding agent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, provider_of
from ctxlab.core.formats.readers.shared.copies import RemainingText
from ctxlab.core.formats.readers.shared.log import Log, interleave, own_records, source_records, unknown_type
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Author, Message, Part, Session, Text, ToolCall, ToolResult
from ctxlab.core.providers.authors import from_agent, role_and_author, role_of
from ctxlab.core.providers.blocks import (
    call_input,
    joined_text,
    part_text,
    read_content,
    read_result,
    result_content,
    write_content,
)
from ctxlab.core.providers.usage import usage_of, with_terms
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_name, as_text, has
from ctxlab.core.text.keys import text_key
from ctxlab.core.text.times import as_time, iso_time

NAME = "pi"
SUMMARIES = ("compaction", "branch_summary")
_ROLES = {"toolresult": "tool", "bashexecution": "shell"}


def recognise(record: Any) -> bool:
    return (has(record, "type", "id", "cwd") and record["type"] == "session") or (
        has(record, "type", "message", "timestamp") and record["type"] == "message" and has(record["message"], "role")
    )


class _Entries(Log):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.header: Record = {}
        self.name: Any = None
        self.starts: list[int] = []  # by an entry's position: how many messages came before it
        self.positions: dict[Any, int] = {}  # by id, in the versions whose entries form a tree

    def take(self, record: Record) -> None:
        kind, time = record.get("type"), as_time(record.get("timestamp"))
        position = len(self.starts)
        id = as_name(record.get("id")) or str(position)
        self.starts.append(len(self.messages))
        self.positions[id] = position
        parent = self.positions.get(record.get("parentId"), position)
        if record.get("parentId", "") is None and self.messages:  # the user went back to before the first message
            self.undo(())
        elif parent < position - 1 and self.starts[parent + 1] < len(self.messages):  # or to a later one
            self.undo(self.live(self.starts[parent + 1]))
        if kind == "session":
            self.header = self.header or record
            self.source.check_version("pi", record.get("version"), 3)
        elif kind == "session_info":
            self.name = record.get("name")
        elif kind == "message" and not record["message"].get("excludeFromContext"):
            self.add(_message(id, record, time))
        elif kind == "custom_message":
            self.add(Message(id, "user", tuple(read_content(record["content"])), "client", time, raw=[record]))
        elif kind in SUMMARIES:
            summary = self.add(Message(id, "user", (Text(as_text(record["summary"])),), "client", time, raw=[record]))
            if kind == "compaction":
                entry = self.positions.get(record.get("firstKeptEntryId"), as_count(record.get("firstKeptEntryIndex")))
                start = self.starts[min(entry or position, position)]
                kept = [i for i in self.live(summary) if i >= start and self.messages[i].raw[0]["type"] != kind]
                self.compact([summary, *kept], as_count(record.get("tokensBefore")) or None)
        elif kind != "message" and has(record.get("message"), "role"):
            raise unknown_type(kind)


def _role(body: Record) -> str | None:
    return _ROLES.get(name := as_text(body.get("role")).lower()) or role_of(name)


def _message(id: str, record: Record, time: float | None) -> Message:
    body = record["message"]
    if "role" not in body:
        raise FormatError("A message has no role.")
    role = _role(body)
    if role == "tool":
        result = read_result(body.get("toolCallId"), body.get("content"), body.get("isError"))
        return Message(id, "tool", (result,), "tool", time, raw=[record])
    if role == "shell":
        text = f"$ {as_text(body.get('command'))}\n{as_text(body.get('output'))}"
        return Message(id, "user", (Text(text),), "tool", time, raw=[record])
    parts = tuple(read_content(body.get("content")))
    if role != "assistant":  # extensions add roles of their own, which pi sends as the user's
        author: Author = role_and_author("user", parts)[1] if role == "user" else "client"
        message = Message(id, "user", parts, author, time, raw=[record])
        return from_agent(message) if body.get("attribution") == "agent" else message
    counts = as_dict(body.get("usage"))
    read, written = as_count(counts.get("cacheRead")), as_count(counts.get("cacheWrite"))
    usage = usage_of(
        as_count(counts.get("input")) + read + written,
        counts.get("output"),
        read,
        written,
        hour_write=counts.get("cacheWrite1h"),
    )
    own_usd = as_dict(counts.get("cost")).get("total")
    usage = with_terms(usage, id=body.get("responseId"), gateway=body.get("provider"), agent_usd=own_usd)
    author = "model" if parts or usage else "client"  # a request aborted before any answer is not a turn
    return Message(id, "assistant", parts, author, time, as_name(body.get("model")), usage, raw=[record])


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    log = _Entries(source)
    log.feed(records)
    origin = as_name(log.header.get("parentSession") or log.header.get("branchedFrom"))  # ".../TIME_ID.jsonl"
    parent = session_id(NAME, origin.rpartition("_")[2].removesuffix(".jsonl")) if origin else None
    session = log.session(
        NAME, session_id(NAME, log.header.get("id") or opening(log.messages)), log.name, parent=parent
    )
    yield replace(session, provider=provider_of(session.model))


def _new_block(part: Part) -> Record | None:
    if type(part) is ToolCall:
        return {"type": "toolCall", "id": part.id, "name": part.name, "arguments": call_input(part)}
    return {"type": "text", "text": text} if (text := part_text(part)) else None


def _entries(message: Message, tool_names: dict[str, str]) -> list[Record]:
    record = next(iter(own_records(message)), {"type": "message", "timestamp": iso_time(message.time)})
    if record["type"] in SUMMARIES:
        # What a compaction kept now follows it, so it names itself as the first entry kept.
        kept = {"firstKeptEntryId": record.get("id")} if "firstKeptEntryId" in record else {}
        return [{**record, "summary": joined_text(message.parts), **kept}]
    if not message.edited and message.raw:
        return [record]
    if record["type"] == "custom_message":
        return [{**record, "content": write_content(record["content"], message.parts, _new_block)}]
    old = as_dict(record.get("message"))
    stamp = {"timestamp": old.get("timestamp", int((as_time(record.get("timestamp")) or 0) * 1000))}
    bodies = []
    for result in message.results:
        if result.ref is not None and _role(old) == "tool":
            body = {**old, "content": result_content(old.get("content"), result)}
            body.pop("details", None)  # a second copy of the output as it was
        else:
            body = {"role": "toolResult", "toolCallId": result.call_id, "toolName": tool_names.get(result.call_id, "")}
            body |= {"content": [{"type": "text", "text": result.text}], "isError": result.is_error, **stamp}
        bodies.append(body)
    role = "assistant" if message.role == "assistant" else "user"
    said = [part for part in message.parts if type(part) is not ToolResult]
    if content := write_content(old.get("content", []), said, _new_block):
        bodies.append({**(old if _role(old) == role else {"role": role, **stamp}), "content": content})
    return [{**record, "message": body} for body in bodies]


def _without_copies(entry: Record, remains: RemainingText) -> Record:
    """What a tool showed on the screen may repeat a call that was edited."""
    body = as_dict(entry.get("message"))
    if not remains.repeats_cut_text(body.get("details")):
        return entry
    return {**entry, "message": {key: value for key, value in body.items() if key != "details"}}


def write(session: Session) -> list[Record]:
    """The log; once pruned, as a single branch that holds the live context."""
    if (unchanged := source_records(session)) is not None:
        return unchanged
    tool_names = {call.id: call.name for message in session.messages for call in message.calls}
    entries: list[Record] = []
    remains = RemainingText(session.history())
    for item in interleave(session, session.history(), lambda record: record.get("type") != "label"):
        if isinstance(item, Message):
            entries += [_without_copies(entry, remains) for entry in _entries(item, tool_names)]
        elif item.get("type") == "session_info":
            entries += [item] if item.get("name") == session.title or remains.has_words(item.get("name")) else []
        elif item.get("type") == "session" or not remains.repeats_cut_text(item):
            entries.append(item)
    is_tree = any("parentId" in entry for entry in entries)
    ids: dict[str, None] = {}
    for position, entry in enumerate(entries):
        if "firstKeptEntryIndex" in entry:
            entries[position] = entry = {**entry, "firstKeptEntryIndex": position}
        if is_tree and entry.get("type") != "session":
            id = as_name(entry.get("id"))
            id = id if id and id not in ids else text_key(session.id, str(position))[:8]
            entries[position] = {**entry, "id": id, "parentId": next(reversed(ids), None)}
            ids[id] = None
    return entries


FORMAT = Format(NAME, "pi", recognise, read, write, shape="lines", suffix=".jsonl")
