"""The Vercel AI SDK's `ModelMessage`s, and the `CoreMessage`s of its version 4."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ctxlab.core.model import Media, Message, Part, Provider, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.providers.authors import require_role, role_and_author
from ctxlab.core.providers.base import ProviderApi, ToolNames, as_record
from ctxlab.core.providers.blocks import (
    as_blocks,
    call_input,
    kept_media,
    part_text,
    read_unknown,
    result_of,
    rewritten_blocks,
)
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_text, dumps, first

_OWN_PARTS = ("tool-call", "tool-result", "tool-approval-request", "tool-approval-response")
_SEALS = ("signature", "redactedData", "reasoningEncryptedContent", "thoughtSignature", "itemId")
_MEDIA = ("image", "file", "media")  # also with a suffix, as in image-data and file-url


def claims(record: Any) -> bool:
    data = as_dict(record)
    return "content" in data and (
        "providerOptions" in data
        or any(
            part.get("type") in _OWN_PARTS
            or "providerOptions" in part
            or "mediaType" in part
            or (part.get("type"), "text" in part, "image" in part)
            in (("reasoning", True, False), ("image", False, True))
            for part in map(as_dict, as_list(data["content"]))
        )
    )


def _options(part: Record) -> Record:
    """What the part holds for each provider."""
    return as_dict(first(part, "providerOptions", "providerMetadata"))


def read_part(part: Any, ref: int) -> Part:
    if not isinstance(part, dict):
        return Text(as_text(part), ref)
    kind = as_text(part.get("type")) or "untyped"
    if kind == "text":
        return Text(as_text(part.get("text")), ref)
    if kind == "reasoning":
        holders = [part, *map(as_dict, _options(part).values())]
        seal = next((as_text(found) for holder in holders if (found := first(holder, *_SEALS))), "")
        return Thinking(as_text(part.get("text")), bool(seal), ref, len(seal))
    if kind == "tool-call" and not part.get("providerExecuted"):
        arguments = as_text(first(part, "input", "args"))
        return ToolCall(as_text(part.get("toolCallId")), as_text(part.get("toolName")), arguments, ref)
    if kind == "tool-result":
        return _read_result(part, ref)
    if kind.partition("-")[0] in _MEDIA:
        return Media("image" if "image" in kind + as_text(part.get("mediaType")) else "document", ref)
    return read_unknown(kind, part, ref)


def _read_result(part: Record, ref: int) -> ToolResult:
    call_id, output = as_text(part.get("toolCallId")), as_dict(part.get("output"))
    kind = as_text(output.get("type"))
    if "output" not in part:
        return ToolResult(call_id, as_text(part.get("result")), bool(part.get("isError")), (), ref)
    if kind.removeprefix("error-") in ("text", "json"):
        return ToolResult(call_id, as_text(output.get("value")), kind.startswith("error-"), (), ref)
    if kind == "content":
        return result_of(call_id, [read_part(p, n) for n, p in enumerate(as_list(output.get("value")))], False, ref)
    return result_of(call_id, [read_unknown(kind or "untyped", part, 0)], kind == "execution-denied", ref)


def _read_reply_part(part: Any, ref: int) -> Part:
    """A result inside a reply comes from a tool that the provider ran."""
    return (
        read_unknown("tool-result", part, ref) if as_dict(part).get("type") == "tool-result" else read_part(part, ref)
    )


def read(records: Sequence[Any], start: int = 0) -> list[Message]:
    messages = []
    for index, record in enumerate(records, start):
        data = as_record(record, index)
        role = require_role(data.get("role"), f"Message {index}")
        reader = _read_reply_part if role == "assistant" else read_part
        parts = [reader(part, ref) for ref, part in enumerate(as_blocks(data.get("content")))]
        role, author = role_and_author(role, parts)
        messages.append(Message(str(index), role, tuple(parts), author, raw=[record]))
    return messages


def _write_part(part: Part, block: Any, names: ToolNames) -> Record | None:
    old = as_dict(block)
    if type(part) is ToolCall:
        key = "args" if "args" in old else "input"
        return {**old, "type": "tool-call", "toolCallId": part.id, "toolName": part.name, key: call_input(part)}
    if type(part) is not ToolResult:
        return {**old, "type": "text", "text": text} if (text := part_text(part)) else None
    old = old or {"type": "tool-result", "toolCallId": part.call_id, "toolName": names.get(part.call_id, "tool")}
    if "result" in old:
        return {key: value for key, value in old.items() if key != "experimental_content"} | {"result": part.text}
    if media := kept_media(as_list(as_dict(old.get("output")).get("value")), part):
        return {**old, "output": {"type": "content", "value": [{"type": "text", "text": part.text}, *media]}}
    return {**old, "output": {"type": "error-text" if part.is_error else "text", "value": part.text}}


def write(message: Message, names: ToolNames) -> list[Any]:
    record = message.raw[0] if message.raw else {"role": message.role, "content": [] if message.results else ""}
    old = record.get("content")
    if isinstance(old, str) and all(type(part) is Text for part in message.parts):
        return [{**record, "content": message.text}]
    reader = _read_reply_part if message.role == "assistant" else read_part
    parts = rewritten_blocks(as_blocks(old), message.parts, reader, partial(_write_part, names=names))
    parts = [{"type": "text", "text": as_text(part)} if not isinstance(part, dict) else part for part in parts]
    if record["role"] == "tool" and (said := [part for part in parts if part.get("type") == "text"]):
        return [{**record, "content": [part for part in parts if part not in said]}, {"role": "user", "content": said}]
    return [{**record, "content": parts}]


def rules_hint(message: Message) -> Provider | None:
    """The SDK can call any provider, and only a reply's reasoning shows which one it did."""
    if not any(type(part) is Thinking for part in message.parts):
        return None
    names = dumps([list(_options(as_dict(block))) for block in as_list(first(message.raw[0], "content", "parts"))])
    if "anthropic" in names or "bedrock" in names:
        return "anthropic"
    return "gemini" if "google" in names else "openai"


API = ProviderApi("vercel", claims, read, write, "anthropic", rules_hint)  # Anthropic's rules are the strictest
