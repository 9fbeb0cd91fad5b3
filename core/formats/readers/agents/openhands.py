"""OpenHands event streams: actions and observations, among state changes that no model saw."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.chat import logged_reply, with_response_fields
from ctxlab.core.formats.readers.shared.base import Format, provider_of
from ctxlab.core.formats.readers.shared.log import Log, source_records
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Media, Message, Part, Session, Text, ToolCall, ToolResult
from ctxlab.core.providers.authors import role_and_author
from ctxlab.core.providers.blocks import read_content
from ctxlab.core.providers.chat import read_message
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text, has
from ctxlab.core.text.times import as_time

NAME = "openhands"
SOURCES = ("user", "agent", "environment")
NOISE = ("null", "agent_state_changed", "change_agent_state", "initialize", "recall", "condensation_request")


def recognise(record: Any) -> bool:
    return (
        has(record, "source") and "step_id" not in record and (has(record, "action", "args") or "observation" in record)
    )


class _OpenHandsLog(Log):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.tools: tuple[Any, ...] = ()
        self.calls: dict[str, str] = {}  # by the id of the action that made each
        self.responses: set[str] = set()

    def take(self, record: Record) -> None:
        kind, args = record.get("action") or record["observation"], as_dict(record.get("args"))
        id, time = as_text(record.get("id", len(self.slots))), as_time(record.get("timestamp"))
        blank = Message(id, "user", (), "client", time, raw=[record])
        if kind in NOISE:
            return
        origin = as_text(record.get("source")).strip().lower()
        if "observation" in record:
            self._observation(record, blank)
        elif kind == "system":
            self.tools = tuple(as_list(args.get("tools")))
            self.add(replace(blank, role="system", parts=tuple(read_content(args.get("content")))))
        elif kind == "condensation":
            self._condensation(args, blank)
        elif origin not in SOURCES:
            raise FormatError(f"Event {id} has the source {origin[:40]!r}; the sources are {', '.join(SOURCES)}.")
        elif origin == "agent":
            self._action(record, args, replace(blank, role="assistant", author="model"))
        elif kind == "message":
            parts = [*read_content(args.get("content")), *(Media("image") for _ in as_list(args.get("image_urls")))]
            author = role_and_author("user", parts)[1] if origin == "user" else "client"
            self.add(replace(blank, parts=tuple(parts), author=author))

    def _action(self, record: Record, args: Record, blank: Message) -> None:
        facts = as_dict(record.get("tool_call_metadata"))
        response = as_dict(facts.get("model_response"))
        call_id = as_name(facts.get("tool_call_id")) or f"call_{blank.id}"
        parts: tuple[Part, ...]
        if reply := logged_reply(response):  # what the model really wrote, shared by all the actions that it asked for
            self.calls[blank.id] = call_id
            if (key := as_text([response.get("id"), reply])) in self.responses:
                return
            self.responses.add(key)
            parts = read_message(reply, blank.id).parts
        elif record["action"] == "message":
            parts = tuple(read_content(args.get("content")))
        else:
            self.calls[blank.id] = call_id
            arguments = as_text({key: value for key, value in args.items() if key != "thought"})
            name = as_text(facts.get("function_name") or record["action"])
            parts = (*read_content(args.get("thought")), ToolCall(call_id, name, arguments))
        self.add(with_response_fields(replace(blank, parts=parts), response))

    def _observation(self, record: Record, blank: Message) -> None:
        wrapping = as_dict(as_dict(record.get("extras")).get("metadata"))
        text = "".join(map(as_text, (wrapping.get("prefix"), record.get("content"), wrapping.get("suffix"))))
        named = as_name(as_dict(record.get("tool_call_metadata")).get("tool_call_id"))
        if call_id := named or self.calls.get(as_text(record.get("cause"))):
            result = ToolResult(call_id, text, record["observation"] == "error")
            self.add(replace(blank, role="tool", parts=(result,), author="tool"))
        elif text:
            self.add(replace(blank, parts=(Text(text),), author="tool"))

    def _condensation(self, args: Record, blank: Message) -> None:
        listed = set(map(as_text, as_list(args.get("forgotten_event_ids"))))
        span = range(as_count(args.get("forgotten_events_start_id")), as_count(args.get("forgotten_events_end_id")) + 1)
        kept = [
            index
            for index in self.live(len(self.messages))
            if (message := self.messages[index]).role == "system"
            or not (
                message.id in listed
                or ("forgotten_events_end_id" in args and not listed and as_count(message.id) in span)
                or message.raw[0].get("action") == "condensation"
            )
        ]
        if summary := as_name(args.get("summary")):
            kept.insert(as_count(args.get("summary_offset")), self.add(replace(blank, parts=(Text(summary),))))
        self.compact(kept)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    log = _OpenHandsLog(source)
    log.feed(records)
    started = log.messages[0].time if log.messages else None
    session = log.session(NAME, session_id(NAME, started, opening(log.messages)), tools=log.tools)
    yield replace(session, provider=provider_of(session.model))


FORMAT = Format(NAME, "OpenHands events", recognise, read, recover=source_records)
