"""From messages back to OpenAI chat and Anthropic dicts."""

from __future__ import annotations

from functools import partial
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats import convert
from ctxlab.core.formats.blocks import as_blocks, result_content, write_content
from ctxlab.core.formats.chat_reading import provider_hint, read_message
from ctxlab.core.formats.rounds import paired
from ctxlab.core.formats.values import Record, as_dict, plain
from ctxlab.core.model import Message, Provider, Session, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.stand_ins import OPENING

_FIELDS = ("reasoning_content", "reasoning", "refusal", "function_call")


def is_chat_dict(message: Message, provider: Provider) -> bool:
    """Whether the message was read from a dict of this dialect. Other formats keep a list of records as `raw`."""
    if message.raw is None or isinstance(message.raw, list):
        return False
    return "role" in as_dict(plain(message.raw)) and provider_hint(message.raw) in (None, provider)


def write_message(message: Message, provider: Provider) -> list[Record]:
    """The message in Anthropic's dialect, or else in OpenAI's. Unless edited or converted, that is its own dict."""
    anthropic = provider == "anthropic"
    if not is_chat_dict(message, "anthropic" if anthropic else "openai"):
        return convert.anthropic_dicts(message) if anthropic else convert.openai_dicts(message)
    if not message.edited:
        return [message.raw]
    data = plain(message.raw)
    if not anthropic:
        return edit_openai(data, message)
    content = write_content(data.get("content"), message.parts, partial(convert.anthropic_block, message))
    return [{**data, "content": content}] if content else []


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
                edited[old.ref] = {**plain(data[old.ref]), "name": part.name, "arguments": part.arguments}
            elif isinstance(part, (Text, Thinking)):
                edited[old.ref] = part.text
            else:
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
        edited["content"] = write_content(data.get("content"), said, partial(convert.openai_block, message)) or None
    results = [convert.openai_result(result) for result in message.results]
    if not (edited.get("content") or calls or "function_call" in kept or "refusal" in kept):
        return results
    return [edited, *results] if message.role == "assistant" else [*results, edited]


def _edit_call(old_calls: Record, call: ToolCall) -> Record:
    old = as_dict(plain(old_calls.get(call.ref)))
    for key, field in (("function", "arguments"), ("custom", "input")):
        if inner := as_dict(plain(old.get(key))):
            return {**old, "id": call.id, key: {**inner, "name": call.name, field: call.arguments}}
    return convert.openai_call(call)


def _edit_results(data: Record, before: ToolResult, message: Message) -> list[Record]:
    results = message.results
    note = convert.joined(part for part in message.parts if type(part) is not ToolResult)
    if not results:
        return [{"role": "user", "content": note}] if note else []
    if note:  # a user message here could come between two results
        results[-1] = replace(results[-1], text=f"{results[-1].text}\n\n{note}")
    dicts = []
    for result in results:
        if result.ref is None:
            dicts.append(convert.openai_result(result))
        else:
            dicts.append({**data, "content": result_content(data.get("content"), result)})
            if result.call_id != before.call_id:
                dicts[-1]["tool_call_id"] = result.call_id
    return dicts


def to_openai(session: Session) -> list[Record]:
    """The session as the `messages` of an OpenAI chat request."""
    dicts: list[Record] = []
    for message in paired(session.messages, unique=False):
        if is_chat_dict(message, "openai") and plain(message.raw)["role"] in (message.role, "developer", "function"):
            dicts += [dict(plain(record)) for record in write_message(message, "openai")]
        else:
            dicts += convert.openai_dicts(message)
    return dicts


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
    converted = convert.anthropic_dicts(message)
    if not converted or not is_chat_dict(message, "anthropic"):
        return converted
    # Its own blocks keep what a conversion would lose: cache marks, citations and server tools.
    sendable = [
        part
        for part in message.parts
        if not (type(part) is Thinking and not part.signed) and not (type(part) is Text and not part.text.strip())
    ]
    content = write_content(plain(message.raw).get("content"), sendable, partial(convert.anthropic_block, message))
    return [{**converted[0], "content": content if isinstance(content, str) else [plain(block) for block in content]}]


def _text_blocks(content: str | list[Any]) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
