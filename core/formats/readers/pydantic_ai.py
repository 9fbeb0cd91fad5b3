"""Pydantic AI's messages, as `all_messages_json` writes them. One request may hold the words of several authors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.chat import block_compactions
from ctxlab.core.formats.readers.shared.base import Format, make_message, peek, with_model_rules
from ctxlab.core.formats.readers.shared.log import Log, source_records
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Media, Part, Session, Text, Thinking, ToolCall, ToolResult, Unknown, Usage
from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.providers.usage import usage_of, with_terms
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, first, has
from ctxlab.core.text.tokens import text_tokens

NAME = "pydantic-ai"
_RETRIES = ("retry-prompt", "retry-feedback")


def _is_message(record: Any) -> bool:
    return has(record, "kind", "parts") and record["kind"] in ("request", "response")


def recognise(record: Any) -> bool:
    return _is_message(record) or any(map(_is_message, as_list(record)[:1]))  # the second is a list on each line


def _item(item: Any) -> list[Part]:
    if not isinstance(item, dict):
        return [Text(as_text(item))]
    kind = as_text(item.get("media_type") or item.get("kind"))
    if kind == "cache-point":
        return []
    if "content" in item:
        return [Text(as_text(item["content"]))]
    return [Media(next((name for name in ("image", "audio") if kind.startswith(name)), "document"))]


def _parts(part: Record) -> list[Part]:
    kind, content = as_text(part["part_kind"]), part.get("content")
    if kind == "tool-call":
        return [ToolCall(as_text(part.get("tool_call_id")), as_text(part.get("tool_name")), as_text(part.get("args")))]
    if kind == "tool-return" or (kind in _RETRIES and part.get("tool_name")):
        failed = kind in _RETRIES or part.get("outcome", "success") != "success"
        return [ToolResult(as_text(part.get("tool_call_id")), as_text(content), failed)]
    if kind == "thinking":
        return [Thinking(as_text(content), sealed=len(as_text(part.get("signature"))))]
    if kind in ("user-prompt", "file"):
        return [new for item in as_blocks(content) for new in _item(item)]
    if kind in ("text", "system-prompt", *_RETRIES):
        return [Text(as_text(content))]
    sealed = as_dict(part.get("provider_details")).get("encrypted_content") or part.get("encrypted_content")
    return [Unknown(kind, as_text(first(part, "content", "args")), unseen_tokens=text_tokens(as_text(sealed)))]


def _speaker(part: Record) -> str:
    kind = part["part_kind"]
    if kind == "tool-return" or (kind in _RETRIES and part.get("tool_name")):
        return "tool"
    return {"system-prompt": "system", "user-prompt": "user"}.get(kind, "client")


def _usage(counts: Record) -> Usage | None:
    return usage_of(
        first(counts, "input_tokens", "request_tokens"),
        first(counts, "output_tokens", "response_tokens"),
        counts.get("cache_read_tokens"),
        counts.get("cache_write_tokens"),
        hour_write=counts.get("cache_write_1h_tokens"),
        thinking=counts.get("output_reasoning_tokens") or as_dict(counts.get("details")).get("reasoning_tokens"),
    )


class _History(Log):
    instructions: str | None = None

    def take(self, record: Record) -> None:
        id, time = str(len(self.slots)), record.get("timestamp")
        if not _is_message(record):
            raise FormatError("A record is neither a request nor a response.")
        if record["kind"] == "response":
            parts = [new for part in record["parts"] for new in _parts(part)]
            usage = with_terms(
                _usage(as_dict(record.get("usage"))),
                id=record.get("provider_response_id"),
                tier=as_dict(record.get("provider_details")).get("service_tier"),
                gateway=record.get("provider_name"),
            )
            self.add(make_message(id, "assistant", parts, record, time, record.get("model_name"), usage))
            return
        messages = []
        for speaker, run in groupby(record["parts"], _speaker):
            own = list(run)
            parts = [new for part in own for new in _parts(part)]
            role = "system" if speaker == "system" else "user"
            message = make_message(id, role, parts, None, own[0].get("timestamp") or time)
            messages.append(replace(message, author="client") if speaker == "client" else message)
        if (text := as_name(record.get("instructions"))) and text != self.instructions:  # each request repeats them
            self.instructions = text
            place = next((n for n, one in enumerate(messages) if one.role == "user"), len(messages))
            messages.insert(place, make_message(id, "system", [Text(text)], None, time))
        for number, message in enumerate(messages):
            self.add(replace(message, id=f"{id}.{number}"), derived=True)


def _session(records: Iterable[Any], source: Source) -> Session:
    log = _History(source)
    log.feed(records)
    log.compactions += block_compactions(log.messages)
    started = log.messages[0].time if log.messages else None
    return with_model_rules(log.session(NAME, session_id(NAME, started, opening(log.messages))))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    head, records = peek(records)
    if isinstance(head, list):
        yield from source.each(records, lambda history: _session(history, source))
    else:
        yield _session(records, source)


FORMAT = Format(NAME, "Pydantic AI", recognise, read, recover=source_records)
