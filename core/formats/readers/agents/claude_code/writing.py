"""Claude Code logs that resume. It loads a session by walking `parentUuid` back from the last line."""

from __future__ import annotations

import uuid
from functools import partial

from msgspec.structs import replace

from ctxlab.core.formats.io.times import iso_time
from ctxlab.core.formats.io.values import Record, as_dict, as_text
from ctxlab.core.formats.readers.shared.log import own_records, source_records, weave
from ctxlab.core.formats.wire.anthropic import anthropic_block, anthropic_dicts, to_anthropic
from ctxlab.core.formats.wire.authors import role_of
from ctxlab.core.formats.wire.blocks import as_blocks, share_out, write_content
from ctxlab.core.model import Message, Session

_SHARED_KEYS = ("isSidechain", "userType", "cwd", "sessionId", "version", "gitBranch", "agentId", "timestamp")


def write(session: Session) -> list[Record]:
    if (unchanged := source_records(session)) is not None:
        return unchanged
    near = next((record for message in session.messages for record in own_records(message)), _blank(session))
    sidechain = bool(near.get("isSidechain"))
    compacted = any(compaction.kept == () for compaction in session.compactions)
    rewinds = {compaction.at: compaction.kept[-1] for compaction in session.compactions if compaction.kept}
    lines: list[Record] = []
    tail = None  # the uuid of the chain's last line
    ends: list[str | None] = []  # the same, as it stood after each message
    for item in weave(session, session.messages, lambda record: "uuid" not in record or _is_boundary(record)):
        if isinstance(item, Message):
            near = next(reversed(own_records(item)), near)
            tail = ends[rewinds[len(ends)]] if len(ends) in rewinds else tail
            for line in _lines(session, item, near):
                lines.append({**line, "parentUuid": tail})
                tail = line.get("uuid", tail)
            ends.append(tail)
        elif "uuid" not in item:
            lines.append(
                {**item, "leafUuid": tail} if item.get("type") == "last-prompt" and "leafUuid" in item else item
            )
        elif _is_boundary(item):
            if compacted:
                lines.append({**item, "logicalParentUuid": tail})
                tail = item["uuid"]
        elif bool(item.get("isSidechain")) == sidechain and not _repeats_content(item):
            # Left out: inline subagents, repeated lines and progress notes, which copy what may have been cut.
            lines.append({**item, "parentUuid": tail})
            tail = item["uuid"]
    return lines


def _repeats_content(record: Record) -> bool:
    return record.get("type") == "progress" or role_of(record.get("type")) in ("user", "assistant")


def _is_boundary(record: Record) -> bool:
    return record.get("subtype") == "compact_boundary"


def _lines(session: Session, message: Message, near: Record) -> list[Record]:
    records = own_records(message)
    if not records:
        return [
            _new_line(session, message.id, body, near, message.author == "client") for body in anthropic_dicts(message)
        ]
    if not message.edited:
        return records
    lines, start = [], 0
    sizes = [len(as_blocks(record["message"]["content"])) for record in records]
    for record, size, parts in zip(records, sizes, share_out(message, sizes), strict=True):
        old = record["message"]["content"]
        content = write_content(old, parts, partial(anthropic_block, message), start)
        start += size
        if content == old:
            lines.append(record)
        elif content:
            line = {**record, "message": {**record["message"], "content": content}}
            line.pop("toolUseResult", None)  # a second copy of the output as it was
            lines.append(line)
    return lines


def _uuid(*identity: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(identity)))


def _blank(session: Session) -> Record:
    """The fields that lines share, for a session that has no line to take them from."""
    time = next((message.time for message in session.messages if message.time), None)
    return {"isSidechain": False, "userType": "external", "sessionId": _uuid(session.id), "timestamp": iso_time(time)}


def _new_line(session: Session, id: str, body: Record, near: Record, injected: bool) -> Record:
    line = {key: near[key] for key in _SHARED_KEYS if key in near}
    line["uuid"] = _uuid(session.id, id)
    content = body["content"]
    if body["role"] != "assistant":  # a log has no place for system text
        meta = {"isMeta": True} if injected and isinstance(content, str) else {}
        return {**line, "type": "user", "message": {"role": "user", "content": content}, **meta}
    reply = {
        "id": f"msg_{line['uuid'].replace('-', '')}",
        "type": "message",
        "role": "assistant",
        "model": as_text(as_dict(near.get("message")).get("model")) or session.model or "unknown",
        "content": [{"type": "text", "text": content}] if isinstance(content, str) else content,
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }
    return {**line, "type": "assistant", "message": reply}


def convert(session: Session) -> list[Record]:
    system, bodies = to_anthropic(replace(session, messages=tuple(session.history())))
    if system:
        bodies.insert(0, {"role": "system", "content": system})
    lines: list[Record] = []
    near = _blank(session)
    for index, body in enumerate(bodies):
        line = _new_line(session, str(index), body, near, body["role"] == "system")
        lines.append({"parentUuid": lines[-1]["uuid"] if lines else None, **line})
    return lines
