"""Claude Code logs that resume. It loads a session by walking `parentUuid` back from the last line."""

from __future__ import annotations

import uuid
from functools import partial

from msgspec.structs import replace

from ctxlab.core.formats.readers.agents.claude_code.queue import queued_command
from ctxlab.core.formats.readers.shared.copies import RemainingText
from ctxlab.core.formats.readers.shared.log import interleave, own_records, recorded_ids, source_records
from ctxlab.core.model import Message, Session
from ctxlab.core.providers.anthropic import anthropic_block, anthropic_dicts, to_anthropic
from ctxlab.core.providers.authors import role_of
from ctxlab.core.providers.blocks import as_blocks, parts_by_record, write_content
from ctxlab.core.text.json_values import Record, as_dict, as_text
from ctxlab.core.text.times import iso_time

COPIES = ("toolUseResult", "mcpMeta", "planContent", "todos")  # fields in which a line repeats its message
_DIGESTS = {"ai-title": "aiTitle", "summary": "summary", "task-summary": "summary", "last-prompt": "lastPrompt"}
_NAMES = {"custom-title": "customTitle", "agent-name": "agentName"}


class SideRecords:
    def __init__(self, session: Session) -> None:
        self._title = session.title
        self._remains = RemainingText(session.messages)
        edited = [message for message in session.messages if message.edited]
        self._edited_calls = {call.id for message in edited for call in message.calls}
        self._only_output_was_cut = recorded_ids(session) <= {message.id for message in session.messages} and all(
            message.role == "tool" for message in edited
        )

    def kept(self, record: Record) -> Record | None:
        """The record without what it repeats of the text that was cut, or None if that is all that it is for."""
        kind = as_text(record.get("type"))
        if kind in ("progress", "queue-operation") or role_of(kind) in ("user", "assistant"):
            return None
        if record.get("subtype") == "away_summary":
            return None
        if kind in _DIGESTS and _DIGESTS[kind] in record:
            text = record[_DIGESTS[kind]]
            if kind == "last-prompt":
                is_safe = self._remains.has_lines(text) or self._only_output_was_cut
                return record if is_safe else {key: record[key] for key in record if key != "lastPrompt"}
            is_safe = self._remains.has_words(text) or (self._only_output_was_cut and text == self._title)
            return record if is_safe else None
        if kind in _NAMES:
            name = record.get(_NAMES[kind])
            return record if name == self._title or self._remains.has_words(name) else None
        shown = [record.get("attachment"), record.get("content")] if "uuid" in record else record
        return None if self._remains.repeats_cut_text(shown) else record

    def without_copies(self, line: Record) -> Record:
        """An unedited line. What its tool showed on the screen may repeat an edited call, or another result."""
        if not any(key in line for key in COPIES):
            return line
        blocks = as_blocks(as_dict(line.get("message")).get("content"))
        answers_edit = any(isinstance(b, dict) and as_text(b.get("tool_use_id")) in self._edited_calls for b in blocks)
        if answers_edit or self._remains.repeats_cut_text([line.get(key) for key in COPIES]):
            return {key: value for key, value in line.items() if key not in COPIES}
        return line


_SHARED_KEYS = ("isSidechain", "userType", "cwd", "sessionId", "version", "gitBranch", "agentId", "timestamp")


def write(session: Session) -> list[Record]:
    if (unchanged := source_records(session)) is not None:
        return unchanged
    if any(_preserves(slot) for slot in session.raw or () if isinstance(slot, dict)):
        # Such a boundary relinks lines by their uuids, so the chain is written as the model saw it instead.
        session = replace(session, messages=tuple(session.history()), compactions=())
    near = next((record for message in session.messages for record in own_records(message)), _blank(session))
    sidechain, model, side = bool(near.get("isSidechain")), session.model, SideRecords(session)
    compacted = any(compaction.kept == () and not compaction.undo for compaction in session.compactions)
    rewinds = {compaction.at: compaction.kept[-1] for compaction in session.compactions if compaction.kept}
    lines: list[Record] = []
    tail = None  # the uuid of the chain's last line
    ends: list[str | None] = []  # the same, as it stood after each message
    for item in interleave(session, session.messages, lambda record: "uuid" not in record or _is_boundary(record)):
        if isinstance(item, Message):
            near = next(reversed(own_records(item)), near)
            tail = ends[rewinds[len(ends)]] if len(ends) in rewinds else tail
            for line in map(side.without_copies, _lines(session, item, near, model)):
                if line.get("isCompactSummary") and ends and not compacted:  # it would hide the lines above it
                    line = {key: line[key] for key in line if key != "isCompactSummary"} | {"isMeta": True}
                lines.append({**line, "parentUuid": tail})
                tail = line.get("uuid", tail)
            ends.append(tail)
        elif _is_boundary(item) and "uuid" in item:
            if compacted:
                lines.append({**item, "logicalParentUuid": tail})
                tail = item["uuid"]
        elif (record := side.kept(item)) is None:
            continue
        elif "uuid" not in record:
            is_pointer = record.get("type") == "last-prompt" and "leafUuid" in record
            lines.append({**record, "leafUuid": tail} if is_pointer else record)
        elif bool(record.get("isSidechain")) == sidechain and not queued_command(record):  # not an inline subagent's
            lines.append({**record, "parentUuid": tail})
            tail = record["uuid"]
    return lines


def _preserves(record: Record) -> bool:
    return any(key.startswith("preserved") for key in as_dict(record.get("compactMetadata")))


def _is_boundary(record: Record) -> bool:
    return record.get("subtype") == "compact_boundary"


def _lines(session: Session, message: Message, near: Record, model: str | None) -> list[Record]:
    records = own_records(message)
    if not records:
        injected = message.author == "client"
        return [_new_line(session, message.id, body, near, injected, model) for body in anthropic_dicts(message)]
    if not message.edited:
        return records
    if command := queued_command(records[0]):
        prompt = write_content(command["prompt"], message.parts, partial(anthropic_block, message))
        return [{**records[0], "attachment": {**command, "prompt": prompt}}] if prompt else []
    lines, start = [], 0
    sizes = [len(as_blocks(record["message"]["content"])) for record in records]
    for record, size, parts in zip(records, sizes, parts_by_record(message, sizes), strict=True):
        old = record["message"]["content"]
        content = write_content(old, parts, partial(anthropic_block, message), start)
        start += size
        if content == old:
            lines.append(record)
        elif content:
            line = {key: value for key, value in record.items() if key not in COPIES}
            lines.append({**line, "message": {**record["message"], "content": content}})
    return lines


def _uuid(*identity: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(identity)))


def _blank(session: Session) -> Record:
    """The fields that lines share, for a session that has no line to take them from."""
    time = next((message.time for message in session.messages if message.time), None)
    return {"isSidechain": False, "userType": "external", "sessionId": _uuid(session.id), "timestamp": iso_time(time)}


def _new_line(session: Session, id: str, body: Record, near: Record, injected: bool, model: str | None) -> Record:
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
        "model": as_text(as_dict(near.get("message")).get("model")) or model or "unknown",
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
    near, model = _blank(session), session.model
    for index, body in enumerate(bodies):
        line = _new_line(session, str(index), body, near, body["role"] == "system", model)
        lines.append({"parentUuid": lines[-1]["uuid"] if lines else None, **line})
    return lines
