"""Claude.ai's data export."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, live_path, make_session
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Media, Message, Session, Text, ToolResult, Unknown
from ctxlab.core.providers.authors import require_role, role_of
from ctxlab.core.providers.blocks import read_content
from ctxlab.core.providers.normalize import with_call_ids
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, has
from ctxlab.core.text.times import as_time

NAME = "claude-ai"
ROOT = "00000000-0000-4000-8000-000000000000"  # the parent of a first message


def recognise(record: Any) -> bool:
    return has(record, "chat_messages")


def _ordered(conversation: Record) -> list[tuple[str, Record]]:
    """The live messages by id. The list's own order means nothing."""
    entries = {
        as_name(as_dict(entry).get("uuid")) or str(index): as_dict(entry)
        for index, entry in enumerate(conversation["chat_messages"])
    }
    times = {id: time for id, entry in entries.items() if (time := as_time(entry.get("created_at")))}
    parents = {id: entry.get("parent_message_uuid") for id, entry in entries.items()}
    ids = list(entries)
    if any(as_name(parent) in entries for parent in parents.values()):
        ids = live_path(parents, times, conversation.get("current_leaf_message_uuid"), ROOT)
    elif all(isinstance(entry.get("index"), int) for entry in entries.values()):
        ids.sort(key=lambda id: entries[id]["index"])
    elif len(times) == len(entries):  # a question and its answer can share one time
        ids.sort(key=lambda id: (times[id], role_of(entries[id].get("sender")) != "user"))
        if [times[id] for id in entries] == [times[id] for id in ids] and len(set(times.values())) * 2 < len(ids):
            ids = list(entries)  # times too coarse to tell more than the list does
    return [(id, entries[id]) for id in ids]


def _messages(id: str, entry: Record, model: str | None) -> list[Message]:
    parts = [part for part in read_content(entry.get("content")) if not isinstance(part, (Text, Unknown)) or part.text]
    parts = parts or read_content(entry.get("text"))
    time = as_time(entry.get("created_at"))
    if require_role(entry.get("sender")) == "user":
        attached = {as_text(one.get("file_name")): one for one in as_list(entry.get("attachments"))}
        parts += [Unknown("attachment", as_text(one.get("extracted_content"))) for one in attached.values()]
        files = [file for file in as_list(entry.get("files")) if as_text(file.get("file_name")) not in attached]
        parts += [Media(as_name(file.get("file_kind")) or "file") for file in files]
        return [Message(id, "user", tuple(parts), "person", time, raw=[entry])]
    # One entry holds every model call of an answer, with the tools' results between them.
    runs = [tuple(run) for _, run in groupby(parts, lambda part: type(part) is ToolResult)]
    return [
        Message(f"{id}.{index}", "tool", run, "tool", time, raw=[])
        if type(run[0]) is ToolResult
        else Message(
            f"{id}.{index}" if index else id, "assistant", run, "model", time, model, raw=[] if index else [entry]
        )
        for index, run in enumerate(runs)
    ]


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def conversation(record: Record) -> Session:
        model = as_name(record.get("model"))
        live = _ordered(record)
        source.abandoned += len(record["chat_messages"]) - len(live)
        runs = source.each(live, lambda pair: _messages(pair[0], pair[1], model))
        messages = with_call_ids(message for run in runs for message in run)
        id = session_id(NAME, record.get("uuid") or opening(messages))
        return make_session(source, NAME, id, messages, record.get("name"), provider="anthropic")

    return source.each(records, conversation)


FORMAT = Format(NAME, "Claude.ai export", recognise, read)
