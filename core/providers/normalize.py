"""Converts the blocks of Gemini, OpenTelemetry and the Vercel AI SDK to Anthropic's, so that one reader takes them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, ToolCall, ToolResult
from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.providers.chat import read_message
from ctxlab.core.text.json_values import Record, as_dict, as_text, first


def function_output(response: Any) -> Any:
    """What a Gemini function response says, without the object that it must be wrapped in."""
    wrapper = as_dict(response)
    inner = first(wrapper, "output", "content", "result", "error") if len(wrapper.keys() - {"isError"}) == 1 else None
    return response if inner is None else inner


def normalize_block(block: Any) -> Any:
    """A part or block as Anthropic would spell it."""
    if not isinstance(block, dict):
        return block
    kind = as_text(block.get("type"))
    call = as_dict(first(block, "functionCall", "function_call")) or (kind in ("tool_call", "tool-call") and block)
    if call:
        id, name = first(call, "id", "toolCallId"), first(call, "name", "toolName")
        return {"type": "tool_use", "id": id, "name": name, "input": first(call, "args", "arguments", "input")}
    result = as_dict(first(block, "functionResponse", "function_response"))
    if result := result or (block if kind in ("tool_call_response", "tool-result") else {}):
        output = function_output(first(result, "response", "result", "output"))
        return {"type": "tool_result", "tool_use_id": first(result, "id", "toolCallId"), "content": output}
    if kind == "reasoning" or block.get("thought") is True:
        return {"type": "thinking", "thinking": first(block, "text", "content")}
    if kind == "text":
        return {"type": "text", "text": first(block, "text", "content")}
    if media := as_dict(first(block, "inlineData", "inline_data", "fileData", "file_data")):
        mime = as_text(first(media, "mimeType", "mime_type")).partition("/")[0]
        return {"type": mime if mime in ("image", "audio") else "document"}
    return block


def read_normalized(record: Record, id: str) -> Message:
    content = first(record, "parts", "content")
    data = {**record, "content": content}
    if isinstance(content, (list, dict)):
        data["content"] = blocks = [normalize_block(block) for block in as_blocks(content)]
        if any(as_dict(block).get("type") == "tool_result" for block in blocks):
            data["role"] = "user"
    return replace(read_message(data, id), raw=[record])


def with_call_ids(messages: Iterable[Message]) -> list[Message]:
    """For formats whose calls have no ids: give each one, and pair results with the latest reply's calls in order."""
    paired: list[Message] = []
    waiting: list[str] = []
    for message in messages:
        waiting = [] if message.role == "assistant" else waiting
        parts: list[Part] = []
        for index, part in enumerate(message.parts):
            if type(part) is ToolCall:
                part = part if part.id else replace(part, id=f"call_{message.id}_{index}")
                waiting.append(part.id)
            elif type(part) is ToolResult and part.call_id in waiting:
                waiting.remove(part.call_id)
            elif type(part) is ToolResult and not part.call_id and waiting:
                part = replace(part, call_id=waiting.pop(0))
            parts.append(part)
        paired.append(replace(message, parts=tuple(parts)))
    return paired
