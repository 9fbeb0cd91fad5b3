"""google-genai's generate_content. Of several candidates, the first is recorded."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from ctxlab.capture.dialects.base import (
    Answer,
    Arguments,
    Dialect,
    Request,
    as_data,
    system_dicts,
    with_system,
    without_system,
)
from ctxlab.core.formats.io.values import Record, as_count, as_text
from ctxlab.core.formats.wire.authors import attribute
from ctxlab.core.formats.wire.blocks import call_input
from ctxlab.core.formats.wire.openai_chat import openai_dicts
from ctxlab.core.formats.wire.usage import usage_of
from ctxlab.core.model import Media, Message, Part, Session, Text, Thinking, ToolCall, ToolResult, Unknown


def _field(value: Any, name: str) -> Any:
    """The SDK takes its own objects, and dicts in either spelling."""
    if not isinstance(value, dict):
        return getattr(value, name, None)
    head, *rest = name.split("_")
    return value.get(name, value.get(head + "".join(word.title() for word in rest)))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]


def _read_part(part: Any, ref: int) -> Part:
    text = part if isinstance(part, str) else _field(part, "text")
    if isinstance(text, str):
        signed = bool(_field(part, "thought_signature"))
        return Thinking(text, signed, ref) if _field(part, "thought") else Text(text, ref)
    if call := _field(part, "function_call"):  # most have no id, and a response names its function
        name = _field(call, "name")
        return ToolCall(_field(call, "id") or name, name, as_text(_field(call, "args") or {}), ref)
    if result := _field(part, "function_response"):
        return ToolResult(_field(result, "id") or _field(result, "name"), as_text(_field(result, "response")), ref=ref)
    for kind, name in (("executable_code", "code"), ("code_execution_result", "output")):
        if code := _field(part, kind):
            return Unknown(kind, as_text(_field(code, name)), ref)
    return Media("file", ref)


def _messages(contents: Any) -> list[Message]:
    """Each message's `raw` is the list of its parts as they were given."""
    turns: list[tuple[str, list[Any]]] = []
    bare = False  # whether the last turn is of parts given without a Content around them
    for item in _listed(contents):
        if (parts := _field(item, "parts")) is not None or _field(item, "role"):
            role, parts, joins, bare = _field(item, "role") or "user", _listed(parts), False, False
        else:
            role, parts, joins, bare = "model" if _field(item, "function_call") else "user", _listed(item), bare, True
        if turns and turns[-1][0] == role and (joins or role == "model"):  # a chat keeps a stream's chunks apart
            turns[-1][1].extend(parts)
        else:
            turns.append((role, parts))
    messages = []
    for index, (name, given) in enumerate(turns):
        read = [_read_part(part, ref) for ref, part in enumerate(given)]
        speaker, author = attribute("assistant" if name == "model" else "user", read)
        messages.append(Message(str(index), speaker, tuple(read), author, raw=given))
    return messages


def _dicts(contents: Any) -> list[Record]:
    records = []
    for message in _messages(contents):
        if message.role == "assistant":  # its texts may be a stream's chunks, cut in mid-word
            text = "".join(part.text for part in message.parts if type(part) is Text)
            message = message.with_parts([Text(text), *(part for part in message.parts if type(part) is not Text)])
        records += openai_dicts(message)
    return records


def _system(arguments: Arguments) -> str:
    return "\n".join(message.text for message in _messages(_field(arguments.get("config"), "system_instruction")))


def _tools(arguments: Arguments) -> list[Any]:
    """A Python function stands for a tool, and an MCP session for several. Only their names are recorded."""
    return [
        as_data(tool) if isinstance(tool, dict) or hasattr(tool, "model_dump") else {"name": _name(tool)}
        for tool in _listed(_field(arguments.get("config"), "tools"))
    ]


def _name(tool: Any) -> str:
    return str(getattr(tool, "__name__", type(tool).__name__))


def request(arguments: Arguments) -> Request:
    return Request([*system_dicts(_system(arguments)), *_dicts(arguments["contents"])], _tools(arguments))


def fold(chunks: list[Record]) -> Answer:
    candidates = [c for chunk in chunks for c in chunk.get("candidates", []) if not c.get("index")]
    parts = [part for candidate in candidates for part in candidate.get("content", {}).get("parts", [])]
    reply = next(iter(_dicts({"role": "model", "parts": parts})), None)
    counts: Record = next((chunk["usage_metadata"] for chunk in reversed(chunks) if "usage_metadata" in chunk), {})
    output = as_count(counts.get("candidates_token_count")) + as_count(counts.get("thoughts_token_count"))
    usage = usage_of(counts.get("prompt_token_count"), output, counts.get("cached_content_token_count"))
    return Answer(reply, chunks[-1].get("model_version"), usage, any(c.get("finish_reason") for c in candidates))


def _write_part(part: Part, message: Message, names: dict[str, str]) -> Any:
    from google.genai import types

    old = message.raw[part.ref] if message.raw and type(part.ref) is int else None
    if old is not None and _read_part(old, part.ref) == part:
        return types.Part.model_validate(old) if isinstance(old, dict) else old
    signature = _field(old, "thought_signature")
    if isinstance(part, ToolCall):
        call = types.FunctionCall(id=None if part.id == part.name else part.id, name=part.name, args=call_input(part))
        return types.Part(function_call=call, thought_signature=signature)
    if isinstance(part, ToolResult):
        name = names.get(part.call_id, part.call_id)
        id, response = None if part.call_id == name else part.call_id, {"output": part.text}
        return types.Part(function_response=types.FunctionResponse(id=id, name=name, response=response))
    text = f"[{part.kind}]" if isinstance(part, Media) else part.text
    return types.Part(text=text, thought=isinstance(part, Thinking) or None, thought_signature=signature)


def _contents(messages: tuple[Message, ...]) -> list[Any]:
    from google.genai import types

    names = {call.id: call.name for message in messages for call in message.calls}
    contents = []
    # The responses to one turn's calls must be in one turn too.
    for _, group in groupby(messages, lambda message: message.role == "tool" or message.id):
        members = list(group)
        kind = types.ModelContent if members[0].role == "assistant" else types.UserContent
        contents.append(kind([_write_part(part, message, names) for message in members for part in message.parts]))
    return contents


def prune(pruner: Any, arguments: Arguments) -> tuple[Arguments, Any]:
    session = Session("request", tuple(_messages(arguments["contents"])), provider="gemini")
    result = pruner(with_system(session, _system(arguments)), tools=_tools(arguments))
    if result.audit.edits:
        arguments = arguments | {"contents": _contents(without_system(result.messages))}
    return arguments, result.audit


GEMINI = Dialect("gemini", request, lambda response: fold([response]), fold, prune)
