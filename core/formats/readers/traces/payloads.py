"""Prompts and replies as tracers log them: requests, responses, messages or plain text, often as JSON in a string."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.readers import langchain
from ctxlab.core.formats.readers.chat import logged_reply
from ctxlab.core.formats.readers.message_lists import request_contents
from ctxlab.core.model import Message, Part, Text, ToolCall
from ctxlab.core.providers.authors import role_of
from ctxlab.core.providers.blocks import as_blocks, read_result
from ctxlab.core.providers.normalize import read_normalized
from ctxlab.core.providers.responses import item_message
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, first, has, try_parse_json

_TEXT_PROMPTS = ("contents", "input", "prompt", "prompts")
# OpenLIT joins a prompt's messages into one text, each after its role.
_ROLE_LINE = re.compile(r"^(system|developer|user|assistant|tool): ", re.MULTILINE)
_PYTHON_REPR = re.compile(r"role='\w+' content=")
_MEDIA_PARTS = ("blob", "uri", "file")  # of OpenTelemetry's conventions


def _is_item(record: Any) -> bool:
    """Whether it is one of the Responses API's items that have no role."""
    kind = as_text(as_dict(record).get("type"))
    return not has(record, "role") and (kind == "reasoning" or kind.endswith(("_call", "_call_output")))


def _is_message(record: Any) -> bool:
    return has(record, "role") or langchain.is_message(record) or _is_item(record)


def _with_media(record: Record) -> Record:
    parts = [
        {"type": part["modality"] if part.get("modality") in ("image", "audio") else "document"}
        if as_dict(part).get("type") in _MEDIA_PARTS
        else part
        for part in as_list(record.get("parts"))
    ]
    return {**record, "parts": parts} if parts else record


def _message(record: Record, after_call: bool = False) -> Message:
    if langchain.is_message(record):
        return langchain.read_one(record, "")
    if _is_item(record):
        return item_message("", record, record, None, None)
    calls = as_dict(record.get("additional_kwargs")).get("tool_calls")
    if calls and not record.get("tool_calls"):
        record = {**record, "tool_calls": calls}
    if after_call and role_of(record["role"]) is None:  # LangChain's tracer gives a result its tool's name as a role
        record = {**record, "role": "tool"}
    return read_normalized(_with_media(record), "")


def _messages(records: Iterable[Record]) -> list[Message]:
    messages: list[Message] = []
    in_items = False  # whether the latest message is a run of items, which together are one reply
    for record in records:
        last = messages[-1] if messages else None
        message = _message(record, after_call=bool(last and (last.calls or last.results)))
        is_item = _is_item(record) or record.get("type") == "message"
        if last and is_item and in_items and last.role == message.role == "assistant":
            messages[-1] = replace(last, parts=(*last.parts, *message.parts), raw=[*last.raw, *message.raw])
        else:
            messages.append(message)
        in_items = is_item
    return messages


def _from_text(text: str) -> list[Record]:
    before, *pieces = _ROLE_LINE.split(text)
    if before or not pieces:
        return [{"role": "user", "content": text}]
    texts = (piece.removesuffix("\n") for piece in pieces[1::2])
    return [
        {"role": role, "content": "" if (role, text) == ("assistant", "None") else text}
        for role, text in zip(pieces[::2], texts, strict=True)
    ]


def _listed(value: Any) -> list[Any]:
    """The messages of a prompt, each as it was logged."""
    if isinstance(value, dict) and not _is_message(value):
        if any(has(content, "parts") for content in as_list(value.get("contents"))):
            return request_contents(value)
        if value.keys() == {"content"} and value["content"] in ("role", None):  # a tracer's failure to encode it
            return []
        if (given := first(value, "messages", *_TEXT_PROMPTS)) is not None:
            settings = as_dict(value.get("config")) | value
            system = first(settings, "system", "instructions", "system_instruction", "systemInstruction")
            return ([{"role": "system", "content": system}] if system else []) + _listed(given)
    entries = as_blocks(value) if value else []
    if any(map(_is_message, entries)):
        # LangChain's tracer lists tool definitions among the messages.
        return [one for one in entries if _is_message(one) and as_dict(one.get("content")).get("type") != "function"]
    if all(isinstance(entry, str) for entry in entries):
        return [record for text in entries if not _PYTHON_REPR.match(text) for record in _from_text(text)]
    return [{"role": "user", "content": as_text(value)}]


def read_prompt(value: Any, response: Any = None) -> list[Message]:
    """The messages that were sent, or none if they were not recorded. The Responses API echoes the instructions."""
    records = _listed(try_parse_json(value))
    instructions = as_name(as_dict(try_parse_json(response)).get("instructions"))
    if records and instructions and role_of(records[0].get("role")) != "system":
        records.insert(0, {"role": "system", "content": instructions})
    return _messages(records)


def read_reply(value: Any) -> tuple[Part, ...]:
    found = try_parse_json(value)
    if has(found, "candidates"):
        found = next(iter(as_list(found["candidates"])), None)
    if has(as_dict(found).get("content"), "parts"):
        found = {"role": "model", **found["content"]}
    for key in ("output", "message"):
        if isinstance(found, dict) and "role" not in found and any(map(_is_message, as_blocks(found.get(key)))):
            found = found[key]
    entries = as_blocks(logged_reply(found) or found)
    if entries and all(has(entry, "tool.name") for entry in entries):
        return tuple(ToolCall("", as_text(entry["tool.name"]), as_text(entry.get("tool.args"))) for entry in entries)
    if entries and all(has(entry, "toolCallId", "toolName") for entry in entries):
        return tuple(
            ToolCall(as_text(one["toolCallId"]), as_text(one["toolName"]), as_text(first(one, "input", "args")))
            for one in entries
        )
    if entries and _is_message(entries[0]):
        return _messages(filter(_is_message, entries))[0].parts  # any others are further choices
    return (Text(as_text(value)),) if found and found != "None" else ()  # as Python prints no text


def read_output(value: Any) -> str:
    """What a tool returned, without the blocks that MCP wraps it in."""
    blocks = as_list(as_dict(try_parse_json(value)).get("content"))
    return read_result("", blocks).text if blocks and all(has(block, "type") for block in blocks) else as_text(value)
