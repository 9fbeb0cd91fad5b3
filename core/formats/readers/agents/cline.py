"""Cline's `messages.json`: Anthropic's blocks, with the model and its usage beside each reply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message, make_session, with_model_rules
from ctxlab.core.formats.readers.shared.log import own_records
from ctxlab.core.identity import session_id
from ctxlab.core.model import SYSTEM_ID, Message, Part, Session, Text, Unknown
from ctxlab.core.providers.anthropic import anthropic_block, anthropic_dicts
from ctxlab.core.providers.blocks import as_blocks, read_block, write_content
from ctxlab.core.providers.usage import usage_of
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, has

NAME = "cline"


def recognise(record: Any) -> bool:
    return has(record, "sessionId", "messages") and (
        "system_prompt" in record or any(has(one, "role", "ts") for one in as_list(record["messages"])[:3])
    )


def _part(block: Any, ref: int) -> Part:
    if has(block, "path", "content") and block.get("type") == "file":
        return Unknown("attachment", as_text(block["content"]), ref)
    return read_block(block, ref)


def _message(record: Record, id: str) -> Message:
    counts = as_dict(record.get("metrics"))
    usage = usage_of(*(counts.get(f"{name}Tokens") for name in ("input", "output", "cacheRead", "cacheWrite")))
    parts = [_part(block, ref) for ref, block in enumerate(as_blocks(record["content"]))]
    model = as_dict(record.get("modelInfo")).get("id")
    return make_message(id, record.get("role"), parts, record, record.get("ts"), model, usage)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def task(record: Record) -> Session:
        messages = list(source.each_numbered(record["messages"], _message))
        if system := as_name(record.get("system_prompt")):
            messages.insert(0, make_message(SYSTEM_ID, "system", [Text(system)], None))
        id = session_id(NAME, record["sessionId"], record.get("agent"), record.get("agentId"))
        return with_model_rules(make_session(source, NAME, id, messages, raw={**record, "messages": None}))

    return source.each(records, task)


def _records(message: Message) -> list[Record]:
    if not (records := own_records(message)):
        return anthropic_dicts(replace(message, role="user") if message.role == "system" else message)
    if not message.edited:
        return records
    content = write_content(records[0]["content"], message.parts, lambda part: anthropic_block(message, part))
    return [{**records[0], "content": content}] if content else []


def write(session: Session) -> list[Record]:
    envelope = dict(session.raw)
    if as_name(envelope.get("system_prompt")):
        envelope["system_prompt"] = next((one.text for one in session.messages if one.id == SYSTEM_ID), "")
    records = [record for message in session.messages if message.id != SYSTEM_ID for record in _records(message)]
    return [{**envelope, "messages": records}]


FORMAT = Format(NAME, "Cline", recognise, read, write)
