"""ATIF, the Agent Trajectory Interchange Format. One step holds a reply, its calls and what they returned."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.readers.shared.log import Log, source_records
from ctxlab.core.identity import session_id
from ctxlab.core.model import Message, Part, Session, Text, Thinking, ToolCall, Usage
from ctxlab.core.providers.authors import require_role, role_and_author
from ctxlab.core.providers.blocks import read_content, read_result
from ctxlab.core.providers.usage import read_usage, with_terms
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, first, has
from ctxlab.core.text.times import as_time

NAME = "atif"
_CONTINUATION = re.compile(r"[.-]cont-(\d{1,6})")


def recognise(record: Any) -> bool:
    return has(record, "schema_version", "steps") and as_text(record["schema_version"]).startswith("ATIF")


class _Steps(Log):
    model: str | None = None

    def take(self, record: Record) -> None:
        parts = read_content(record.get("message"))
        id, time = as_text(record.get("step_id", len(self.slots))), as_time(record.get("timestamp"))
        message = Message(id, "system", tuple(parts), "client", time, raw=[record])
        role = require_role(record.get("source"), f"Step {id}")
        if role == "assistant":
            message = self._reply(record, message)
        elif role == "user":
            message = replace(message, role="user", author=role_and_author("user", parts)[1])
        elif management := as_dict(as_dict(record.get("extra")).get("context_management")):
            message = replace(message, role="user")  # a notice, which must not outlast later compactions
            if management.get("boundary") == "replace":
                self.compact(i for i in self.live(len(self.messages)) if self.messages[i].role == "system")
        self.add(message)
        waiting = [call.id for call in message.calls]
        for index, found in enumerate(as_list(as_dict(record.get("observation")).get("results"))):
            call_id = as_name(found.get("source_call_id")) or next(iter(waiting), None)
            waiting = [other for other in waiting if other != call_id]
            result = read_result(call_id, found.get("content"))
            if call_id:
                self.add(Message(f"{id}.{index}", "tool", (result,), "tool", time, raw=[]), derived=True)
            elif result.text:
                self.add(Message(f"{id}.{index}", "user", (Text(result.text),), "tool", time, raw=[]), derived=True)

    def _reply(self, step: Record, message: Message) -> Message:
        parts: list[Part] = [Thinking(text)] if (text := as_name(step.get("reasoning_content"))) else []
        parts += message.parts
        for index, call in enumerate(as_list(step.get("tool_calls"))):
            id = as_name(call.get("tool_call_id")) or f"call_{message.id}_{index}"
            parts.append(ToolCall(id, as_text(call.get("function_name")), as_text(call.get("arguments"))))
        message = replace(message, role="assistant", parts=tuple(parts))
        if step.get("is_copied_context"):  # the file before this one has the call that wrote it
            return message
        if step.get("llm_call_count") == 0:  # the harness acted by itself
            return message
        model = as_name(step.get("model_name")) or self.model
        return replace(message, author="model", model=model, usage=_usage(as_dict(step.get("metrics"))))


def _usage(metrics: Record) -> Usage | None:
    """The format has no field for cache writes, so agents put the provider's own under `extra`."""
    return with_terms(read_usage({**as_dict(metrics.get("extra")), **metrics}), agent_usd=metrics.get("cost_usd"))


def _trajectories(record: Record, source: Source, spawner: str | None = None, number: int = 0) -> list[Session]:
    """The run, then the subagents that it holds."""
    source.check_version("ATIF", record.get("schema_version"), 1)
    agent, log = as_dict(record.get("agent")), _Steps(source)
    log.model = as_name(agent.get("model_name"))
    log.feed(record["steps"])
    # After summarising, a run goes on in NAME.cont-1.json, and so on.
    part = int(found[1]) if (found := _CONTINUATION.search(source.filename)) else 0
    run = [_CONTINUATION.sub("", name) for name in (as_text(record.get("session_id")), source.filename)]
    id = session_id(spawner, first(record, "trajectory_id") or number) if spawner else session_id(NAME, run, part)
    parent = spawner or (session_id(NAME, run, part - 1) if part else None)
    sessions = [log.session(NAME, id, parent=parent, tools=tuple(as_list(agent.get("tool_definitions"))))]
    inner = enumerate(as_list(record.get("subagent_trajectories")))
    for more in source.each(inner, lambda pair: _trajectories(pair[1], source, id, pair[0])):
        sessions += more
    return sessions


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    return chain.from_iterable(source.each(records, lambda record: _trajectories(record, source)))


def recover(session: Session) -> list[Record]:
    agent = {"model_name": session.model, "tool_definitions": list(session.tools)}
    return [{"schema_version": "ATIF", "agent": agent, "steps": source_records(session) or []}]


FORMAT = Format(NAME, "ATIF", recognise, read, recover=recover)
