"""Cline's `messages.json`: Anthropic's blocks, with the model and its usage beside each reply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message, make_session, with_model_rules
from ctxlab.core.formats.readers.shared.log import own_records
from ctxlab.core.identity import content_key, session_id
from ctxlab.core.model import SYSTEM_ID, Compaction, Message, Part, Session, Text, Unknown
from ctxlab.core.providers.anthropic import anthropic_block, anthropic_dicts
from ctxlab.core.providers.blocks import as_blocks, read_block, write_content
from ctxlab.core.providers.usage import usage_of, with_terms
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text, has

NAME = "cline"
_COMPACTED = "compacted:"  # starts the id of a message that only the compaction file holds


def recognise(record: Any) -> bool:
    if has(record, "source_message_count", "messages"):
        return True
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
    usage = with_terms(usage, gateway=as_dict(record.get("modelInfo")).get("provider"), agent_usd=counts.get("cost"))
    parts = [_part(block, ref) for ref, block in enumerate(as_blocks(record["content"]))]
    model = as_dict(record.get("modelInfo")).get("id")
    return make_message(id, record.get("role"), parts, record, record.get("ts"), model, usage)


def _compact(messages: list[Message], state: Record, source: Source) -> tuple[Compaction, ...]:
    """Apply Cline's compaction file, whose messages replace the first ones. New ones are inserted into `messages`."""
    source.check_version("Cline compaction", state.get("version"), 1)
    sent = [
        n for n, one in enumerate(messages) if one.raw and not as_dict(one.raw[0].get("metadata")).get("displayOnly")
    ]
    if not 0 < (count := as_count(state.get("source_message_count"))) <= len(sent):
        return ()  # Cline too ignores a compaction that the history has been rewound past
    at = sent[count - 1] + 1
    earlier = {content_key([messages[index]]): index for index in sent[:count]}
    kept = [index for index in range(at) if messages[index].id == SYSTEM_ID]
    for message in source.each_numbered(state["messages"], _message):
        index = earlier.pop(content_key([message]), at)
        if index == at:
            author = "tool" if message.role == "tool" else "client"
            messages.insert(at, replace(message, id=_COMPACTED + message.id, author=author, usage=None))
            at += 1
        kept.append(index)
    return (Compaction(at, tuple(kept)),)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def task(record: Record) -> Session:
        if "source_message_count" in record:
            raise FormatError("This is Cline's compaction file. Import its folder, which has the .messages.json too.")
        source.check_version("Cline", record.get("version"), 1)
        messages = list(source.each_numbered(record["messages"], _message))
        if system := as_name(record.get("system_prompt")):
            messages.insert(0, make_message(SYSTEM_ID, "system", [Text(system)], None))
        state = source.beside(source.filename.removesuffix(".messages.json") + ".compaction.json")
        compactions = _compact(messages, state, source) if state else ()
        id = session_id(NAME, record["sessionId"], record.get("agent"), record.get("agentId"))
        return with_model_rules(
            make_session(source, NAME, id, messages, compactions=compactions, raw={**record, "messages": None})
        )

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
    apart = (SYSTEM_ID, _COMPACTED) if session.compactions else (SYSTEM_ID,)
    records = [
        record for message in session.messages if not message.id.startswith(apart) for record in _records(message)
    ]
    return [{**envelope, "messages": records}]


def recover(session: Session) -> list[Record] | None:
    return None if session.compactions else write(session)  # a compaction needs its own file


FORMAT = Format(NAME, "Cline", recognise, read, write, recover=recover)
