"""Anthropic's Messages API."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from ctxlab.core.model import Media, Message, Part, Session, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.placeholders import OPENING
from ctxlab.core.providers.base import Endpoint, ModelResponse, Prompt, ProviderApi, function_definitions
from ctxlab.core.providers.blocks import (
    as_blocks,
    call_input,
    image_url,
    legal_name,
    part_text,
    source_block,
    write_content,
)
from ctxlab.core.providers.chat import is_chat_dict, read_records
from ctxlab.core.providers.pairing import paired
from ctxlab.core.providers.usage import response_usage
from ctxlab.core.text.json_values import Record, as_dict, as_name, as_text, sdk_to_dict, try_parse_json

_BILLING_BLOCK = "x-anthropic-billing-header:"
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")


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
    text = part_text(part)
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
        return {"type": "text", "text": part_text(media)}
    if inline := _DATA_URL.match(url):
        return {"type": "image", "source": {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}}
    return {"type": "image", "source": {"type": "url", "url": url}}


def _result(message: Message, result: ToolResult) -> Any:
    if not result.media:
        return result.text or ("Error" if result.is_error else "")  # an error may not be empty
    old = dict(enumerate(as_blocks(source_block(message, result.ref).get("content"))))
    text = [{"type": "text", "text": result.text}] if result.text.strip() else []
    return text + [_anthropic_media(as_dict(sdk_to_dict(old.get(media.ref))), media) for media in result.media]


def anthropic_dicts(message: Message) -> list[Record]:
    blocks = [block for part in message.parts if (block := anthropic_block(message, part))]
    blocks.sort(key=lambda block: block.get("type") != "tool_result")
    if all(block.get("type") in ("thinking", "redacted_thinking") for block in blocks):
        return []
    content = blocks[0]["text"] if len(blocks) == 1 and blocks[0].get("type") == "text" else blocks
    return [{"role": "user" if message.role == "tool" else message.role, "content": content}]


def write_anthropic(message: Message) -> list[Record]:
    if not is_chat_dict(message, "anthropic"):
        return anthropic_dicts(message)
    if not message.edited:
        return [message.raw]
    data = sdk_to_dict(message.raw)
    content = write_content(data.get("content"), message.parts, partial(anthropic_block, message))
    return [{**data, "content": content}] if content else []


def to_anthropic(session: Session) -> tuple[str | list[Any] | None, list[Record]]:
    """The session as the `system` and `messages` of an Anthropic request."""
    system: list[Any] = []
    dicts: list[Record] = []
    for message in paired(session.messages, unique=True):
        for record in _anthropic_dicts(message):
            if message.role == "system":
                system.append(record["content"])
            elif dicts and dicts[-1]["role"] == record["role"]:
                dicts[-1]["content"] = _text_blocks(dicts[-1]["content"]) + _text_blocks(record["content"])
            else:
                dicts.append(record)
    if dicts and dicts[0]["role"] != "user":
        dicts.insert(0, {"role": "user", "content": OPENING})
    if all(isinstance(content, str) for content in system):
        return "\n\n".join(system) or None, dicts
    return [block for content in system for block in _text_blocks(content)], dicts


def _anthropic_dicts(message: Message) -> list[Record]:
    converted = anthropic_dicts(message)
    if not converted or not is_chat_dict(message, "anthropic"):
        return converted
    # Its own blocks keep what a conversion would lose: cache marks, citations and server tools.
    sendable = [
        part
        for part in message.parts
        if not (type(part) is Thinking and not part.signed) and not (type(part) is Text and not part.text.strip())
    ]
    content = write_content(sdk_to_dict(message.raw).get("content"), sendable, partial(anthropic_block, message))
    return [
        {**converted[0], "content": content if isinstance(content, str) else [sdk_to_dict(block) for block in content]}
    ]


def _text_blocks(content: str | list[Any]) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def anthropic_tools(session: Session) -> list[Record]:
    return function_definitions(session, "input_schema")


def _read_prompt(request: Record) -> Prompt:
    system = request.get("system") or None  # the SDK's mark of an omitted argument is false
    if isinstance(system, list):  # Claude Code adds a billing block that differs on every call, and that no model sees
        system = [block for block in system if not as_text(as_dict(block).get("text")).startswith(_BILLING_BLOCK)]
    return Prompt(list(request["messages"]), system, request.get("tools") or None)


def _read_response(response: Record, complete: bool = True) -> ModelResponse:
    blocks = [{k: v for k, v in block.items() if k != "parsed_output"} for block in response.get("content", [])]
    message = {"role": "assistant", "content": blocks} if blocks else None
    handles = (response["id"],) if response.get("id") else ()  # a thread goes on from it
    return ModelResponse(message, response.get("model"), response_usage(response), complete, handles)


def _read_stream(events: list[Record]) -> ModelResponse:
    response: Record = {}
    blocks: dict[int, Record] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    for event in events:
        if "type" not in event:
            continue
        if event["type"] == "message_start":
            response = event["message"]
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta":
            for name, value in event["delta"].items():
                if name == "citation":
                    blocks[event["index"]].setdefault("citations", []).append(value)
                elif name != "type" and isinstance(value, str):
                    pieces.setdefault((event["index"], name), []).append(value)
        elif event["type"] == "message_delta":
            response["usage"] = response.get("usage", {}) | event.get("usage", {})
    for (index, name), texts in pieces.items():
        if name != "partial_json":
            blocks[index][name] = blocks[index].get(name, "") + "".join(texts)
        elif text := "".join(texts):
            blocks[index]["input"] = try_parse_json(text)
    complete = any(event.get("type") == "message_delta" for event in events)
    return _read_response(response | {"content": list(blocks.values())}, complete)


# It claims no record, since the default API reads its dicts too and tells them by `provider_hint`.
API = ProviderApi(
    "anthropic", lambda record: False, read_records, lambda message, _: write_anthropic(message), "anthropic"
)
ENDPOINT = Endpoint(
    "anthropic",
    "messages",
    _read_prompt,
    _read_response,
    _read_stream,
    lambda event: event.get("type") == "message_stop",
)
