"""Inspect's evaluation logs: JSON with `samples`, or an `.eval` zip with a file for each. A sample is a session."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_message, make_session, with_model_rules
from ctxlab.core.identity import content_key, session_id, title_of
from ctxlab.core.model import Message, Part, Session, Thinking, ToolCall, Unknown, Usage
from ctxlab.core.providers.authors import role_of
from ctxlab.core.providers.blocks import as_blocks, read_block, read_result
from ctxlab.core.providers.usage import usage_of
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text, has
from ctxlab.core.text.times import as_time

NAME = "inspect"
_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")


def recognise(record: Any) -> bool:
    return has(record, "id", "epoch", "messages") or has(record, "eval", "plan")


def samples_in(names: Sequence[str]) -> list[str]:
    """The transcripts of a zip, if it is an `.eval` log. Its other files hold scores and settings."""
    is_log = "header.json" in names or "_journal/start.json" in names
    return [name for name in names if is_log and name.startswith("samples/")]


def _resolved(value: Any, attachments: Record) -> Any:
    """Long texts are kept once, and referred to by a hash."""
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    found = isinstance(value, str) and _ATTACHMENT.fullmatch(value)
    return attachments.get(found[1], value) if found else value


def _part(block: Any, ref: int) -> Part:
    if has(block, "reasoning"):
        hidden = block.get("redacted")
        text, sealed = (
            (block.get("summary"), block["reasoning"]) if hidden else (block["reasoning"], block.get("signature"))
        )
        return Thinking(as_text(text), False, ref, len(as_text(sealed)))
    if as_dict(block).get("type") == "tool_use":  # a tool that the provider ran, with its result
        return Unknown("tool_use", as_text(block.get("arguments")) + as_text(block.get("result")), ref)
    return read_block(block, ref)


def _message(record: Record, id: str) -> Message:
    if role_of(record.get("role")) == "tool":
        error = as_dict(record.get("error"))
        result = read_result(record.get("tool_call_id"), record.get("content") or error.get("message"), error)
        return make_message(id, "user", [result], record)
    parts = [_part(block, ref) for ref, block in enumerate(as_blocks(record["content"]))]
    for call in as_list(record.get("tool_calls")):
        parts.append(ToolCall(as_text(call.get("id")), as_text(call.get("function")), as_text(call.get("arguments"))))
    message = make_message(id, record.get("role"), parts, record, model=record.get("model"))
    is_example = message.is_reply and record.get("source") == "input"
    return replace(message, author="client") if is_example else message


def _usage(counts: Record) -> Usage | None:
    """The input leaves cached tokens out, except where the total shows that it does not."""
    read, written = as_count(counts.get("input_tokens_cache_read")), as_count(counts.get("input_tokens_cache_write"))
    prompt, output = as_count(counts.get("input_tokens")), as_count(counts.get("output_tokens"))
    if prompt + output != counts.get("total_tokens"):
        prompt += read + written
    return usage_of(prompt, output, read, written, thinking=counts.get("reasoning_tokens"))


def _billed(messages: list[Message], sample: Record, attachments: Record, source: Source) -> list[Message]:
    """Each reply with what the model event that wrote it recorded. A scorer's events match no reply."""
    events = as_list(sample.get("events") or as_dict(sample.get("transcript")).get("events"))
    events = [event for event in map(as_dict, events) if event.get("event") == "model"] or [sample]
    by_reply: dict[str, list[Record]] = {}
    for event in reversed(events):
        choices = as_list(as_dict(event.get("output")).get("choices"))[:1]
        for reply in source.each(choices, lambda choice: _message(_resolved(choice["message"], attachments), "")):
            by_reply.setdefault(content_key([reply]), []).append(event)
    totals = as_dict(sample.get("model_usage"))
    only_model = next(iter(totals)).partition("/")[2] if len(totals) == 1 else None
    is_lone = bool(only_model) and sum(message.is_reply for message in messages) == 1 and not by_reply

    def billed(reply: Message) -> Message:
        event = (by_reply.get(content_key([reply])) or [{}]).pop()
        output = as_dict(event.get("output"))
        counts = next(iter(totals.values())) if is_lone else output.get("usage")
        model = as_name(output.get("model")) or reply.model or only_model
        usage = _usage(as_dict(counts))
        if usage and event.get("cache") == "read":  # Inspect answered from its own cache, and made no call
            usage = replace(usage, billed_usd=0.0)
        return replace(reply, model=model, usage=usage, time=as_time(event.get("timestamp")))

    return [billed(message) if message.is_reply else message for message in messages]


def _sample(sample: Record, source: Source) -> Session:
    attachments = as_dict(sample.get("attachments") or as_dict(sample.get("transcript")).get("content"))
    messages = list(source.each_numbered(_resolved(sample["messages"], attachments), _message))
    messages = _billed(messages, sample, attachments, source)
    id = session_id(NAME, sample.get("uuid") or [sample["id"], sample["epoch"], content_key(messages)])
    title = f"Sample {sample['id']}, epoch {sample['epoch']}: {title_of(messages)}"
    return with_model_rules(make_session(source, NAME, id, messages, title))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    for record in records:
        is_log = has(record, "eval")
        source.check_version("Inspect", record.get("version") if is_log else None, 2)
        samples = as_list(record.get("samples")) if is_log else [record]
        yield from source.each(samples, lambda sample: _sample(sample, source))


FORMAT = Format(NAME, "Inspect", recognise, read)
