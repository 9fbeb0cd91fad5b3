"""What `opencode export` writes. A tool's part holds its call and its result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message, split_results, with_model_rules
from ctxlab.core.formats.readers.shared.log import Log
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Compaction, Media, Part, Session, Text, Thinking, ToolCall, ToolResult, Unknown, Usage
from ctxlab.core.providers.authors import with_agent_task
from ctxlab.core.providers.usage import usage_of, with_terms
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text, first, has
from ctxlab.core.text.times import as_time

NAME = "opencode"
_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction")
_V2_BOOKKEEPING = ("agent-switched", "model-switched", "location-switched", "idle")


def recognise(record: Any) -> bool:
    return has(record, "info", "messages") and any(
        has(one, "info", "parts") or has(one, "id", "type", "time") for one in as_list(record["messages"])[:3]
    )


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
            if all(earlier.get("type") in ("step-start", "retry", "snapshot") for earlier in steps[-1]):
                steps.pop()  # the call was started again before it gave anything
            steps.append([])
        steps[-1].append(part)
    return steps


def _from_v2_part(part: Record) -> Record:
    if part.get("type") != "tool":
        return part
    state = as_dict(part.get("state"))
    content = list(map(as_dict, as_list(state.get("content"))))
    texts = [as_dict(state.get("error")).get("message"), *(block.get("text") for block in content)]
    output = "\n".join(filter(None, texts)) if state.get("status") in ("completed", "error") else None
    files = [block for block in content if block.get("type") == "file"]
    state = state | {"output": output, "error": None, "attachments": files}
    return {"type": "tool", "callID": part.get("id"), "tool": part.get("name"), "state": state}


def _from_v2(message: Record) -> Record:
    """A message of opencode 2 in the earlier layout of `info` and `parts`."""
    kind, tokens = message["type"], as_dict(message.get("tokens"))
    counts = [tokens.get(key) for key in ("input", "output", "reasoning")] + [*as_dict(tokens.get("cache")).values()]
    info = message | {"role": "assistant", "modelID": as_dict(message.get("model")).get("id")}
    info["tokens"] = tokens | {"total": sum(map(as_count, counts))}  # here the output always leaves reasoning out
    if kind == "assistant":
        return {"info": info, "parts": list(map(_from_v2_part, message["content"]))}
    if kind == "compaction":
        is_done = message.get("status", "completed") == "completed"
        parts = [{"type": "text", "text": message.get("summary")}] if is_done else []
        return {"info": info | {"summary": is_done}, "parts": parts}
    if kind == "shell":
        text = f"$ {as_text(message.get('command'))}\n{as_text(as_dict(message.get('output')).get('output'))}"
    elif kind in ("user", "synthetic", "skill", "system"):
        text = message["text"]
    elif kind in _V2_BOOKKEEPING:
        return {"info": {"role": "user"}, "parts": []}
    else:
        raise FormatError(f"A message has the unknown type {str(kind)[:40]!r}.")
    files = [{"type": "file", "mime": file.get("mime")} for file in as_list(message.get("files"))]
    parts = [{"type": "text", "text": text, "synthetic": kind != "user"}, *files]
    return {"info": message | {"role": "system" if kind == "system" else "user"}, "parts": parts}


class _Export(Log):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.starts: dict[Any, int] = {}  # by a record's id: how many messages came before it
        self.tail_id: Any = None  # the record from which the coming summary leaves the messages in the context
        self.cleared: dict[str, float] = {}  # by a call's id: when opencode cleared its result, until that time comes

    def clear_results(self, until: float) -> None:
        if due := tuple(id for id, time in self.cleared.items() if time <= until):
            self.compactions.append(Compaction(len(self.messages), None, due))
            self.cleared = {id: time for id, time in self.cleared.items() if time > until}

    def _note_edits(self, parts: list[Record]) -> None:
        for part in parts:
            if part.get("type") == "compaction":
                self.tail_id = part.get("tail_start_id")
            elif time := as_time(as_dict(as_dict(part.get("state")).get("time")).get("compacted")):
                self.cleared[as_text(part.get("callID"))] = time

    def take(self, record: Record) -> None:
        record = record if "info" in record else _from_v2(record)
        info = record["info"]
        self.clear_results(as_time(as_dict(info.get("time")).get("created")) or 0.0)
        self._note_edits(record["parts"])
        self.starts[info.get("id")] = start = len(self.messages)
        id, time = as_name(info.get("id")) or str(len(self.slots)), as_dict(info.get("time")).get("created")
        steps = _steps(record["parts"])
        for number, step in enumerate(steps):
            # A step that never finished has no usage. The message's own is that of its last step.
            finish = next((part for part in reversed(step) if "tokens" in part), info if step is steps[-1] else {})
            usage = _usage(as_dict(finish.get("tokens")))
            usage = with_terms(usage, gateway=info.get("providerID"), agent_usd=finish.get("cost"))
            parts = [new for part in step for new in _parts(part)]
            own_id, own_record = (f"{id}.{number}", None) if number else (id, record)
            message = make_message(own_id, info.get("role"), parts, own_record, time, info.get("modelID"), usage)
            if message.typed and all(part.get("synthetic") for part in step):
                message = replace(message, author="client")
            for one in split_results(message) if parts or message.usage else ():
                self.add(one, derived=not one.raw)
        if info.get("summary") is True and len(self.messages) > start and not info.get("error"):
            tail = self.starts.get(self.tail_id, start) if self.tail_id else start
            self.compact([*range(start, len(self.messages)), *(n for n in self.live(start) if n >= tail)])
            self.tail_id = None


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    def export(record: Record) -> Session:
        info, log = as_dict(record["info"]), _Export(source)
        source.check_version("opencode", info.get("version"), 2)
        log.feed(record["messages"])
        log.clear_results(float("inf"))
        if info.get("parentID"):
            log.messages = with_agent_task(log.messages)
        reverted = as_dict(info.get("revert")).get("messageID")
        if (index := next((i for i, one in enumerate(log.messages) if one.id == reverted), None)) is not None:
            log.undo(log.live(index))
        parent = session_id(NAME, info["parentID"]) if info.get("parentID") else None
        id = session_id(NAME, info.get("id") or opening(log.messages))
        return with_model_rules(log.session(NAME, id, info.get("title"), parent=parent))

    return source.each(records, export)


FORMAT = Format(NAME, "opencode", recognise, read)
