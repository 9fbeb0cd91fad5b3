"""What `opencode export` writes. A tool's part holds its call and its result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message, split_results, with_model_rules
from ctxlab.core.formats.readers.shared.log import Log
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Media, Part, Session, Text, Thinking, ToolCall, ToolResult, Unknown, Usage
from ctxlab.core.providers.usage import usage_of
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text, first, has

NAME = "opencode"
_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction")


def recognise(record: Any) -> bool:
    return has(record, "info", "messages") and any(has(one, "info", "parts") for one in as_list(record["messages"])[:3])


def _parts(part: Record) -> list[Part]:
    kind = as_text(part.get("type"))
    if kind in _BOOKKEEPING or part.get("ignored"):
        return []
    if kind == "text":
        return [Text(as_text(part.get("text")))]
    if kind == "reasoning":
        return [Thinking(as_text(part.get("text")))]
    if kind == "file":  # a text file's content follows as a part of its own
        mime = as_text(part.get("mime"))
        is_text = mime in ("text/plain", "application/x-directory")
        return [] if is_text else [Media("image" if mime.startswith("image/") else "document")]
    if kind != "tool":
        return [Unknown(kind or "part", as_text(first(part, "text", "prompt")))]
    id, state = as_text(part.get("callID")), as_dict(part.get("state"))
    call = ToolCall(id, as_text(part.get("tool")), as_text(state.get("input")))
    if (output := first(state, "output", "error")) is None:
        return [call]
    media = tuple(Media("image") for _ in as_list(state.get("attachments")))
    return [call, ToolResult(id, as_text(output), state.get("status") == "error", media)]


def _usage(tokens: Record) -> Usage | None:
    """The input leaves cached tokens out. Whether the output leaves reasoning out, only the total tells."""
    read, written = (as_count(as_dict(tokens.get("cache")).get(key)) for key in ("read", "write"))
    prompt = as_count(tokens.get("input")) + read + written
    output = max(as_count(tokens.get("output")), as_count(tokens.get("total")) - prompt)
    return usage_of(prompt, output, read, written, thinking=tokens.get("reasoning"))


def _steps(parts: list[Record]) -> list[list[Record]]:
    """Early versions put all the model calls of an answer in one message."""
    steps: list[list[Record]] = [[]]
    for part in parts:
        if part.get("type") == "step-start" and steps[-1]:
            steps.append([])
        steps[-1].append(part)
    return steps


class _Export(Log):
    def take(self, record: Record) -> None:
        info = record["info"]
        id, time = as_name(info.get("id")) or str(len(self.slots)), as_dict(info.get("time")).get("created")
        for number, step in enumerate(_steps(record["parts"])):
            tokens = as_dict(first(step[-1] if step else {}, "tokens") or info.get("tokens"))
            parts = [new for part in step for new in _parts(part)]
            own_id, own_record = (f"{id}.{number}", None) if number else (id, record)
            message = make_message(
                own_id, info.get("role"), parts, own_record, time, info.get("modelID"), _usage(tokens)
            )
            if message.typed and all(part.get("synthetic") for part in step):
                message = replace(message, author="client")
            for one in split_results(message) if parts or message.usage else ():
                self.add(one, derived=not one.raw)
        if info.get("summary") is True and self.messages:
            self.compact([len(self.messages) - 1])


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def export(record: Record) -> Session:
        info, log = as_dict(record["info"]), _Export(source)
        log.feed(record["messages"])
        reverted = as_dict(info.get("revert")).get("messageID")
        if (index := next((i for i, one in enumerate(log.messages) if one.id == reverted), None)) is not None:
            log.undo(log.live(index))
        parent = session_id(NAME, info["parentID"]) if info.get("parentID") else None
        id = session_id(NAME, info.get("id") or opening(log.messages))
        return with_model_rules(log.session(NAME, id, info.get("title"), parent=parent))

    return source.each(records, export)


FORMAT = Format(NAME, "opencode", recognise, read)
