"""Qwen Code's chats: lines like Claude Code's that hold Gemini's parts, and form a tree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message
from ctxlab.core.formats.readers.shared.log import Log, source_records
from ctxlab.core.identity import session_id
from ctxlab.core.model import Part, Session
from ctxlab.core.providers.authors import from_agent
from ctxlab.core.providers.blocks import as_blocks, read_content
from ctxlab.core.providers.normalize import normalize_block, with_call_ids
from ctxlab.core.providers.usage import gemini_usage
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text, has

NAME = "qwen-code"


def recognise(record: Any) -> bool:
    return has(record, "uuid", "sessionId", "type") and has(record.get("message"), "parts")


def _parts(content: Record, start: int = 0) -> list[Part]:
    return read_content([normalize_block(part) for part in as_blocks(content["parts"])], start)


class _QwenLog(Log):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.title: Any = None
        self.session_id: Any = None
        self.agent: str | None = None  # set in a subagent's file
        self.ends: dict[str, int] = {}  # by a line's uuid: how many messages there were after it

    def take(self, record: Record) -> None:
        id, facts = as_name(record.get("uuid")) or str(len(self.slots)), as_dict(record.get("systemPayload"))
        self.session_id = self.session_id or record.get("sessionId")
        if not self.messages and (record.get("isSidechain") or record.get("agentId")):
            self.agent = as_name(record.get("agentId")) or id
        end = self.ends.get(as_text(record.get("parentUuid")), len(self.messages))
        if "message" in record and self.messages and self.messages[-1].id == id:  # a reply goes on under its uuid
            reply = self.messages[-1]
            fields = {
                "usage": gemini_usage(as_dict(record.get("usageMetadata"))) or reply.usage,
                "model": as_name(record.get("model")) or reply.model,
            }
            self.extend(len(self.messages) - 1, record, _parts(record["message"], len(reply.parts)), **fields)
            return
        if end < len(self.messages):
            self.undo(self.live(end))
        if record.get("subtype") == "custom_title":
            self.title = facts.get("customTitle")
        elif history := as_list(facts.get("compressedHistory")):
            copies = [make_message(f"{id}.{n}", one.get("role"), _parts(one), None) for n, one in enumerate(history)]
            kept = [
                self.add(replace(one, author="client") if one.role != "tool" else one, derived=True) for one in copies
            ]
            self.compact(kept, as_count(as_dict(facts.get("info")).get("originalTokenCount")) or None)
        elif record.get("type") != "system":
            body, time = record["message"], record.get("timestamp")
            self.add(
                make_message(
                    id,
                    body.get("role"),
                    _parts(body),
                    record,
                    time,
                    record.get("model"),
                    gemini_usage(as_dict(record.get("usageMetadata"))),
                )
            )
        self.ends[id] = len(self.messages)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    log = _QwenLog(source)
    log.feed(records)
    log.messages = with_call_ids(log.messages)
    id = session_id(NAME, log.session_id)
    if log.agent is None:
        yield log.session(NAME, id, log.title)
    else:  # a subagent's file has its parent's session id
        log.messages = list(map(from_agent, log.messages))
        yield log.session(NAME, session_id(id, log.agent), log.title, parent=id)


FORMAT = Format(NAME, "Qwen Code", recognise, read, recover=source_records)
