"""The event logs of GitHub Copilot's CLI, which its VS Code extension writes too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message, with_model_rules
from ctxlab.core.formats.readers.shared.log import Log, source_records, unknown_type
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import ExtraCall, Message, Part, Session, Text, Thinking, ToolCall, Unknown, Usage
from ctxlab.core.providers.authors import from_agent
from ctxlab.core.providers.blocks import read_content, read_result
from ctxlab.core.providers.usage import usage_of
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text, first, has
from ctxlab.core.text.times import as_time

NAME = "copilot"
_MESSAGES = {"user.message": "user", "system.message": "system", "system.notification": "user"}
_RESETS = ("session.compaction_complete", "session.context_cleared")


def recognise(record: Any) -> bool:
    return has(record, "type", "data") and record["type"] in ("session.start", "user.message", "assistant.message")


class _CopilotLog(Log):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.session_id: Any = None
        self.model: Any = None
        self.thinking: list[Part] = []  # recorded ahead of its reply
        self.subagents: dict[str, _CopilotLog] = {}  # by the call that started each
        self.starters: dict[str, str] = {}  # the call that started each subagent, by the subagent's id
        self.is_main = True

    def take(self, record: Record) -> None:
        kind, data = as_text(record.get("type")), as_dict(record.get("data"))
        id, time = as_name(record.get("id")) or str(len(self.slots)), record.get("timestamp")
        agent, call = as_name(record.get("agentId")), as_name(data.get("parentToolCallId"))
        if agent:
            starter = as_name(data.get("toolCallId")) if kind == "subagent.started" else call
            call = self.starters.setdefault(agent, starter or agent)
        if self.is_main and call:
            subagent = self.subagents.setdefault(call, _CopilotLog(self.source))
            subagent.is_main = False
            subagent.feed([record])
        elif kind.startswith("session."):
            self._session_event(kind, data, id)
        elif kind in _MESSAGES:
            self._message(kind, data, make_message(id, _MESSAGES[kind], read_content(data["content"]), record, time))
        elif kind == "assistant.reasoning":
            self.thinking.append(Thinking(as_text(data.get("content"))))
        elif kind == "assistant.message" and (index := self._earlier_chunk(data)) is not None:
            self.extend(index, record, self._reply(data), usage=_usage(data) or self.messages[index].usage)
        elif kind == "assistant.message":
            model, usage = data.get("model") or self.model, _usage(data)
            self.add(make_message(id, "assistant", self._reply(data), record, time, model, usage))
        elif kind == "assistant.usage" and self.messages and self.messages[-1].is_reply:
            self.messages[-1] = replace(self.messages[-1], usage=_usage(data))
        elif kind == "tool.execution_complete":
            output = first(as_dict(data.get("result")), "content") or as_dict(data.get("error")).get("message")
            result = read_result(data.get("toolCallId"), output, data.get("success") is False)
            self.add(make_message(id, "user", [result], record, time))
        elif "content" in data and not kind.startswith(("assistant.", "tool.", "skill.")):
            raise unknown_type(record.get("type"))

    def _earlier_chunk(self, data: Record) -> int | None:
        """The reply that this event continues. Copilot splits one model call's reply at each reasoning block."""
        last = next((n for n in reversed(range(len(self.messages))) if self.messages[n].is_reply), None)
        if last is None or not data.get("apiCallId") or data.get("chunkIndex") == 0:
            return None
        is_same = self.messages[last].raw[0]["data"].get("apiCallId") == data["apiCallId"]
        return last if is_same and (data.get("chunkIndex") or last == len(self.messages) - 1) else None

    def _message(self, kind: str, data: Record, message: Message) -> None:
        is_injected = data.get("source") not in (None, "user") or data.get("isAutopilotContinuation")
        if not self.is_main and kind == "user.message":
            message = from_agent(message)
        elif kind == "system.notification" or (message.typed and is_injected):
            message = replace(message, author="client")
        # The model got the prompt with the time and the attached files around it.
        added = as_text(data.get("transformedContent")).replace(message.text, "", 1).strip()
        self.add(replace(message, parts=(*message.parts, Unknown("attachment", added))) if added else message)

    def _reply(self, data: Record) -> list[Part]:
        parts, self.thinking = self.thinking, []
        if not parts and (reasoning := as_name(data.get("reasoningText"))):
            parts.append(Thinking(reasoning))
        parts += read_content(data.get("content"))
        for call in as_list(data.get("toolRequests")):
            parts.append(
                ToolCall(as_text(call.get("toolCallId")), as_text(call.get("name")), as_text(call.get("arguments")))
            )
        return parts

    def _session_event(self, kind: str, data: Record, id: str) -> None:
        self.session_id = self.session_id or data.get("sessionId")
        self.model = first(data, "newModel", "selectedModel", "chosenModel") or self.model
        live = self.live(len(self.messages)) if kind in _RESETS else []
        system = [index for index in live if self.messages[index].role == "system"]
        if kind == "session.compaction_complete" and (summary := as_name(data.get("summaryContent"))):
            message = replace(make_message(id, "user", [Text(summary)], None), author="client")
            self.compact([*system, self.add(message, derived=True)], as_count(data.get("preCompactionTokens")) or None)
        elif kind == "session.context_cleared":
            self.compact(system)
        elif kind == "session.snapshot_rewind":
            removed = as_list(data.get("eventIds")) or [data.get("upToEventId")]
            start = next((n for n, message in enumerate(self.messages) if message.id in removed), None)
            if start is not None:
                self.undo(self.live(start))
        elif kind == "session.start":
            self.source.check_version("Copilot", data.get("version"), 1)
        elif kind == "session.truncation" and as_count(data.get("messagesRemovedDuringTruncation")):
            self.source.note("Copilot cut messages from its context here, and does not record which.")


def _usage(data: Record) -> Usage | None:
    return usage_of(*(data.get(f"{name}Tokens") for name in ("input", "output", "cacheRead", "cacheWrite")))


def _totals(slots: Iterable[Any]) -> Iterator[ExtraCall]:
    """Each shutdown records the usage since the last start or resume."""
    for record in slots:
        if isinstance(record, dict) and record.get("type") == "session.shutdown":
            for model, metrics in as_dict(as_dict(record.get("data")).get("modelMetrics")).items():
                if usage := _usage(as_dict(as_dict(metrics).get("usage"))):
                    yield ExtraCall("total", replace(usage, model=model), as_time(record.get("timestamp")))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    log = _CopilotLog(source)
    log.feed(records)
    id = session_id(NAME, log.session_id or opening(log.messages))
    yield with_model_rules(log.session(NAME, id)).with_extra_calls(_totals(log.slots))
    for call, subagent in log.subagents.items():
        yield with_model_rules(subagent.session(NAME, session_id(id, call), parent=id))


FORMAT = Format(NAME, "GitHub Copilot events", recognise, read, recover=source_records)
