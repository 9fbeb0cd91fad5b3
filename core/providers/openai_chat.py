"""OpenAI's Chat Completions API. Of several choices in a response, the first is read."""

from __future__ import annotations

from functools import partial
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Media, Message, Part, Session, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.providers.base import Endpoint, ModelResponse, Prompt, ProviderApi, function_definitions
from ctxlab.core.providers.blocks import (
    as_blocks,
    call_json,
    image_url,
    joined_text,
    legal_name,
    part_text,
    result_content,
    source_block,
    write_content,
)
from ctxlab.core.providers.chat import is_chat_dict, provider_hint, read_message, read_records
from ctxlab.core.providers.pairing import paired
from ctxlab.core.providers.usage import RESPONSE_TERMS, response_usage
from ctxlab.core.text.json_values import Record, as_dict, sdk_to_dict

_FIELDS = ("reasoning_content", "reasoning", "refusal", "function_call", "audio")  # beside a reply's content
_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning")


def openai_block(message: Message, part: Part) -> Record | None:
    if type(part) is Media and message.role == "user" and (url := image_url(source_block(message, part.ref))):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "text", "text": text} if (text := part_text(part)) else None


def openai_call(call: ToolCall) -> Record:
    function = {"name": legal_name(call.name), "arguments": call_json(call)}
    return {"id": call.id, "type": "function", "function": function}


def openai_result(result: ToolResult) -> Record:
    return {"role": "tool", "tool_call_id": result.call_id, "content": part_text(result)}


def openai_dicts(message: Message) -> list[Record]:
    """One dict for each tool result, then one for the rest. Thinking has no place in this dialect."""
    dicts = [openai_result(result) for result in message.results]
    said = [part for part in message.parts if not isinstance(part, (ToolResult, ToolCall))]
    blocks = [block for part in said if (block := openai_block(message, part))]
    content = blocks if any(block["type"] != "text" for block in blocks) else joined_text(said)
    if message.calls and message.role == "assistant":
        calls = [openai_call(call) for call in message.calls]
        dicts.append({"role": "assistant", "content": content or None, "tool_calls": calls})
    elif content:
        dicts.append({"role": "user" if message.role == "tool" else message.role, "content": content})
    return dicts


def write_openai(message: Message) -> list[Record]:
    if not is_chat_dict(message, "openai"):
        return openai_dicts(message)
    return edit_openai(sdk_to_dict(message.raw), message) if message.edited else [message.raw]


def edit_openai(data: Record, message: Message) -> list[Record]:
    """The dicts for an edited message that was read from the OpenAI dict `data`."""
    before = read_message(data, message.id)
    if before.role == "tool":
        return _edit_results(data, before.results[0], message)
    edited = dict(data)
    kept = {part.ref: part for part in message.parts if part.ref in _FIELDS}
    for old in before.parts:
        if old.ref in _FIELDS:
            part = kept.get(old.ref)
            if isinstance(part, ToolCall):
                edited[old.ref] = {**sdk_to_dict(data[old.ref]), "name": part.name, "arguments": part.arguments}
            elif isinstance(part, (Text, Thinking)):
                edited[old.ref] = part.text
            elif part is None:
                del edited[old.ref]
    old_calls = {f"call:{index}": call for index, call in enumerate(as_blocks(data.get("tool_calls")))}
    calls = [
        old_calls[call.ref] if call.ref in old_calls and call in before.parts else _edit_call(old_calls, call)
        for call in message.calls
        if call.ref not in kept
    ]
    if calls:
        edited["tool_calls"] = calls
    elif old_calls:
        del edited["tool_calls"]  # an empty list is refused
    said = [part for part in message.parts if part.ref not in kept and not isinstance(part, (ToolCall, ToolResult))]
    if said != [part for part in before.parts if type(part.ref) is int]:
        edited["content"] = write_content(data.get("content"), said, partial(openai_block, message)) or None
    results = [openai_result(result) for result in message.results]
    if not (edited.get("content") or calls or kept.keys() & {"function_call", "refusal", "audio"}):
        return results
    return [edited, *results] if message.role == "assistant" else [*results, edited]


def _edit_call(old_calls: Record, call: ToolCall) -> Record:
    old = as_dict(sdk_to_dict(old_calls.get(call.ref)))
    for key, field in (("function", "arguments"), ("custom", "input")):
        if inner := as_dict(sdk_to_dict(old.get(key))):
            return {**old, "id": call.id, key: {**inner, "name": call.name, field: call.arguments}}
    return openai_call(call)


def _edit_results(data: Record, before: ToolResult, message: Message) -> list[Record]:
    results = message.results
    note = joined_text(part for part in message.parts if type(part) is not ToolResult)
    if not results:
        return [{"role": "user", "content": note}] if note else []
    if note:  # a user message here could come between two results
        results[-1] = replace(results[-1], text=f"{results[-1].text}\n\n{note}")
    dicts = []
    for result in results:
        if result.ref is None:
            dicts.append(openai_result(result))
        else:
            dicts.append({**data, "content": result_content(data.get("content"), result)})
            if result.call_id != before.call_id:
                dicts[-1]["tool_call_id"] = result.call_id
    return dicts


def to_openai(session: Session) -> list[Record]:
    """The session as the `messages` of an OpenAI chat request."""
    dicts: list[Record] = []
    for message in paired(session.messages, unique=False):
        if is_chat_dict(message, "openai") and sdk_to_dict(message.raw)["role"] in (
            message.role,
            "developer",
            "function",
        ):
            dicts += [dict(sdk_to_dict(record)) for record in write_openai(message)]
        else:
            dicts += openai_dicts(message)
    return dicts


def openai_tools(session: Session) -> list[Record]:
    return [{"type": "function", "function": function} for function in function_definitions(session, "parameters")]


def _read_prompt(request: Record) -> Prompt:
    return Prompt(list(request["messages"]), None, request.get("tools") or None)


def _read_response(response: Record, complete: bool = True) -> ModelResponse:
    sent = (response.get("choices") or [{}])[0].get("message", {})
    message = {name: sent[name] for name in (*_TEXT_FIELDS, "tool_calls", "function_call") if sent.get(name)}
    for call in message.get("tool_calls", []):
        call.get("function", {}).pop("parsed_arguments", None)
    reply = {"role": "assistant", "content": None, **message} if message else None
    return ModelResponse(reply, response.get("model"), response_usage(response), complete)


def _read_stream(events: list[Record]) -> ModelResponse:
    response: Record = {}
    choices = []
    for event in events:
        response |= {name: event[name] for name in ("model", *RESPONSE_TERMS) if event.get(name)}
        choices += [choice for choice in event.get("choices", []) if not choice.get("index")]
    deltas = [choice.get("delta", {}) for choice in choices]
    message: Record = {name: "".join(delta.get(name, "") for delta in deltas) for name in _TEXT_FIELDS}
    calls: dict[Any, Record] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls", [])):
        empty = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
        call = calls.setdefault(piece.get("index", piece.get("id")), empty)
        call["id"] = piece.get("id") or call["id"]
        for name in ("name", "arguments"):
            call["function"][name] += piece.get("function", {}).get(name, "")
    response["choices"] = [{"message": message | {"tool_calls": list(calls.values())}}]
    return _read_response(response, any(choice.get("finish_reason") for choice in choices))


API = ProviderApi(
    "openai",
    claims=lambda record: "tool_calls" in record or "tool_call_id" in record,
    read=read_records,
    write=lambda message, _: write_openai(message),
    default_rules=None,
    rules_hint=lambda message: provider_hint(message.raw),
)
ENDPOINT = Endpoint("openai", "messages", _read_prompt, _read_response, _read_stream)
