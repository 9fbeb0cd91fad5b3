"""A message of any format as OpenAI chat or Anthropic dicts, built from its parts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ctxlab.core.formats.blocks import as_blocks, call_input, call_json, source_block
from ctxlab.core.formats.values import Record, as_dict, as_name, as_text, plain
from ctxlab.core.model import Media, Message, Part, Text, Thinking, ToolCall, ToolResult, Unknown

_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
MAX_NAME = 64  # OpenAI's limit on a tool's name, and the stricter of the two


def legal_name(name: str) -> str:
    """A tool's name or a call's id in the characters that both providers allow."""
    return _NOT_IN_NAMES.sub("_", name)[:MAX_NAME] or "tool"


def image_url(block: Record) -> str | None:
    """The address or data URL of an image block of any dialect."""
    source = as_dict(block.get("source")) or block
    mime = as_text(source.get("media_type") or source.get("mimeType"))
    if mime.startswith("image/") and as_name(source.get("data")):
        return f"data:{mime};base64,{source['data']}"
    url = block.get("image_url") or (source.get("url") if block.get("type") == "image" else None)
    return as_name(url.get("url") if isinstance(url, dict) else url)


def words(part: Part) -> str:
    """What stands for a part in a format that can only hold it as text."""
    if type(part) is Media:
        return f"[{part.kind}]"
    if type(part) is ToolResult:
        return "\n".join(filter(None, [part.text, *map(words, part.media)]))
    return part.text if isinstance(part, (Text, Unknown)) else ""


def joined(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, map(words, parts)))


def openai_block(message: Message, part: Part) -> Record | None:
    if type(part) is Media and message.role == "user" and (url := image_url(source_block(message, part.ref))):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "text", "text": text} if (text := words(part)) else None


def openai_call(call: ToolCall) -> Record:
    function = {"name": legal_name(call.name), "arguments": call_json(call)}
    return {"id": call.id, "type": "function", "function": function}


def openai_result(result: ToolResult) -> Record:
    return {"role": "tool", "tool_call_id": result.call_id, "content": words(result)}


def openai_dicts(message: Message) -> list[Record]:
    """One dict for each tool result, then one for the rest. Thinking has no place in this dialect."""
    dicts = [openai_result(result) for result in message.results]
    said = [part for part in message.parts if not isinstance(part, (ToolResult, ToolCall))]
    blocks = [block for part in said if (block := openai_block(message, part))]
    content = blocks if any(block["type"] != "text" for block in blocks) else joined(said)
    if message.calls and message.role == "assistant":
        calls = [openai_call(call) for call in message.calls]
        dicts.append({"role": "assistant", "content": content or None, "tool_calls": calls})
    elif content:
        dicts.append({"role": "user" if message.role == "tool" else message.role, "content": content})
    return dicts


def anthropic_block(message: Message, part: Part) -> Record | None:
    if type(part) is ToolCall:
        return {"type": "tool_use", "id": legal_name(part.id), "name": legal_name(part.name), "input": call_input(part)}
    if type(part) is ToolResult:
        block = {"type": "tool_result", "tool_use_id": legal_name(part.call_id), "content": _result(message, part)}
        return {**block, "is_error": True} if part.is_error else block
    if type(part) is Thinking:
        return _signed_thinking(source_block(message, part.ref), part)
    if type(part) is Media and message.role != "assistant":
        return _anthropic_media(source_block(message, part.ref), part)
    text = words(part)
    return {"type": "text", "text": text} if text.strip() else None


def _signed_thinking(block: Record, part: Thinking) -> Record | None:
    if block.get("type") == "redacted_thinking":
        return block
    signature = as_name(block.get("signature") or block.get("thinkingSignature"))
    # pi keeps OpenAI's reasoning items, as JSON, where it keeps Anthropic's signatures.
    if signature is None or signature.startswith("{") or block.get("thinking") != part.text:
        return None
    return {"type": "thinking", "thinking": part.text, "signature": signature}


def _anthropic_media(block: Record, media: Media) -> Record:
    if "source" in block:
        return block
    if (url := image_url(block)) is None:
        return {"type": "text", "text": words(media)}
    if inline := _DATA_URL.match(url):
        return {"type": "image", "source": {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}}
    return {"type": "image", "source": {"type": "url", "url": url}}


def _result(message: Message, result: ToolResult) -> Any:
    if not result.media:
        return result.text or ("Error" if result.is_error else "")  # an error may not be empty
    old = dict(enumerate(as_blocks(source_block(message, result.ref).get("content"))))
    text = [{"type": "text", "text": result.text}] if result.text.strip() else []
    return text + [_anthropic_media(as_dict(plain(old.get(media.ref))), media) for media in result.media]


def anthropic_dicts(message: Message) -> list[Record]:
    blocks = [block for part in message.parts if (block := anthropic_block(message, part))]
    blocks.sort(key=lambda block: block.get("type") != "tool_result")
    if all(block.get("type") in ("thinking", "redacted_thinking") for block in blocks):
        return []
    content = blocks[0]["text"] if len(blocks) == 1 and blocks[0].get("type") == "text" else blocks
    return [{"role": "user" if message.role == "tool" else message.role, "content": content}]
