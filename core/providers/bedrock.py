"""The messages of Amazon Bedrock's Converse API. Each block is an object whose one key says what it is."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ctxlab.core.model import Media, Message, Part, Text, Thinking, ToolCall, ToolResult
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
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_text

CACHE_POINT = "cachePoint"
_MEDIA = {"image": "image", "document": "document", "video": "document", "audio": "audio"}
_KEYS = frozenset(
    {"text", "toolUse", "toolResult", "reasoningContent", "guardContent", "citationsContent", CACHE_POINT, *_MEDIA}
)


def claims(record: Any) -> bool:
    blocks = as_list(as_dict(record).get("content"))
    return any(isinstance(block, dict) and len(block) == 1 and not _KEYS.isdisjoint(block) for block in blocks)


def _read_block(block: Any, ref: int) -> Part | None:
    if not isinstance(block, dict):
        return Text(as_text(block), ref)
    kind, body = next(iter(block.items()), ("untyped", None))
    fields = as_dict(body)
    if kind == CACHE_POINT:
        return None
    if kind in ("text", "json"):
        return Text(as_text(body), ref)
    if kind == "toolUse" and fields.get("type") != "server_tool_use":
        return ToolCall(
            as_text(fields.get("toolUseId")), as_text(fields.get("name")), as_text(fields.get("input")), ref
        )
    if kind == "toolResult" and not fields.get("type"):  # only a server tool's result has a type
        content = read_blocks(fields.get("content"))
        return result_of(as_text(fields.get("toolUseId")), content, fields.get("status") == "error", ref)
    if kind == "reasoningContent":
        reasoning = as_dict(fields.get("reasoningText"))
        seal = reasoning.get("signature") or fields.get("redactedContent") or ""
        return Thinking(as_text(reasoning.get("text")), bool(seal), ref, len(seal))
    if kind in _MEDIA and not as_dict(fields.get("citations")).get("enabled"):
        return Media(_MEDIA[kind], ref)
    return read_unknown(f"citable {kind}" if kind in _MEDIA else kind, block, ref)


def read_blocks(content: Any) -> list[Part]:
    return [part for ref, block in enumerate(as_blocks(content)) if (part := _read_block(block, ref))]


def read(records: Sequence[Any], start: int = 0) -> list[Message]:
    messages = []
    for index, record in enumerate(records, start):
        data = as_record(record, index)
        parts = read_blocks(data.get("content"))
        role, author = role_and_author(require_role(data.get("role"), f"Message {index}"), parts)
        messages.append(Message(str(index), role, tuple(parts), author, raw=[record]))
    return messages


def _write_block(part: Part, block: Any) -> Record | None:
    if type(part) is ToolCall:
        old = as_dict(as_dict(block).get("toolUse"))
        return {"toolUse": {**old, "toolUseId": part.id, "name": part.name, "input": call_input(part)}}
    if type(part) is ToolResult:
        old = as_dict(as_dict(block).get("toolResult"))
        content = [{"text": part.text}] if part.text else []
        content += kept_media(as_blocks(old.get("content")), part)
        return {"toolResult": {**old, "toolUseId": part.call_id, "content": content}}
    return {"text": text} if (text := part_text(part)) else None


def write(message: Message, names: ToolNames) -> list[Any]:
    record = message.raw[0] if message.raw else {"role": "assistant" if message.role == "assistant" else "user"}
    old = as_blocks(record.get("content"))
    content = rewritten_blocks(old, message.parts, _read_block, _write_block)
    return [{**record, "content": content + [block for block in old if CACHE_POINT in as_dict(block)][-1:]}]


def gather(records: list[Any]) -> list[Any]:
    """Several of its models refuse two messages of one role in a row."""
    runs = (list(run) for _, run in groupby(records, lambda record: record["role"]))
    return [
        run[0] if len(run) == 1 else {**run[0], "content": [block for one in run for block in _blocks(one)]}
        for run in runs
    ]


def _blocks(record: Record) -> list[Any]:
    return [{"text": block} if isinstance(block, str) else block for block in as_blocks(record.get("content"))]


API = ProviderApi("bedrock", claims, read, write, "anthropic", gather=gather)
