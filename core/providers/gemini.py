"""Gemini's API, as dicts in either spelling or as google-genai's objects. The first candidate is the reply."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Media, Message, Part, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.providers.authors import require_role, role_and_author
from ctxlab.core.providers.base import Endpoint, ModelResponse, Prompt, ProviderApi, ToolNames, as_data, as_record
from ctxlab.core.providers.blocks import as_blocks, call_input, kept_media, part_text, read_unknown, rewritten_blocks
from ctxlab.core.providers.normalize import function_output
from ctxlab.core.providers.openai_chat import openai_dicts
from ctxlab.core.providers.usage import gemini_usage, with_terms
from ctxlab.core.text.json_values import Record, as_dict, as_text, first, sdk_to_dict

_CALL, _RESPONSE = ("functionCall", "function_call"), ("functionResponse", "function_response")
_SIGNATURE = ("thoughtSignature", "thought_signature")
OUR_ID = "call_ctxlab_"  # most calls have no id, and their responses name the function


def claims(record: Any) -> bool:
    data = as_dict(sdk_to_dict(record))
    return "parts" in data and "content" not in data and not any("type" in as_dict(p) for p in _parts(data))


def _parts(content: Any) -> list[Any]:
    return as_blocks(content.get("parts") if isinstance(content, dict) else content.parts)


def _read_part(given: Any, ref: int) -> Part:
    if isinstance(given, str):
        return Text(given, ref)
    part = as_dict(sdk_to_dict(given))
    signature = first(part, *_SIGNATURE) or ""
    if call := as_dict(sdk_to_dict(first(part, *_CALL))):
        return ToolCall(as_text(call.get("id")), as_text(call.get("name")), as_text(call.get("args") or {}), ref)
    if response := as_dict(sdk_to_dict(first(part, *_RESPONSE))):
        body = response.get("response")
        media = tuple(Media("image", number) for number, _ in enumerate(as_blocks(response.get("parts"))))
        more = bool(first(response, "willContinue", "will_continue"))
        failed = as_dict(body).keys() == {"error"}
        return ToolResult(as_text(response.get("id")), as_text(function_output(body)), failed, media, ref, (), more)
    if isinstance(text := part.get("text"), str):
        if part.get("thought") or (signature and not text.strip()):  # a stream may end in a bare signature
            return Thinking(text, bool(signature), ref, len(signature))
        return Text(text, ref)
    if media_data := as_dict(sdk_to_dict(first(part, "inlineData", "inline_data", "fileData", "file_data"))):
        kind = as_text(first(media_data, "mimeType", "mime_type")).partition("/")[0]
        return Media(kind if kind in ("image", "audio") else "document", ref)
    kinds = [key for key, value in part.items() if key not in _SIGNATURE and value is not None]
    return read_unknown(kinds[0] if kinds else "untyped", part, ref)


def read(contents: Sequence[Any], start: int = 0) -> list[Message]:
    turns: list[tuple[int, str, list[Any]]] = []
    for index, content in enumerate(contents, start):
        role = require_role(as_record(content, index).get("role") or "user", f"Message {index}")
        if turns and turns[-1][1] == role == "assistant":  # a chat keeps a stream's chunks apart
            turns[-1][2].append(content)
        else:
            turns.append((index, role, [content]))
    messages: list[Message] = []
    waiting: list[ToolCall] = []
    for index, name, records in turns:
        waiting = [] if name == "assistant" else waiting
        blocks = [block for record in records for block in _parts(record)]
        parts = [_with_id(_read_part(block, ref), block, index, waiting) for ref, block in enumerate(blocks)]
        role, author = role_and_author(require_role("user" if name == "tool" else name), parts)
        messages.append(Message(str(index), role, tuple(parts), author, raw=records))
    return messages


def _with_id(part: Part, block: Any, index: int, waiting: list[ToolCall]) -> Part:
    """Give each call an id, and each response the id of the first unanswered call to its function."""
    if type(part) is ToolCall:
        waiting.append(part if part.id else replace(part, id=f"{OUR_ID}{index}_{part.ref}"))
        return waiting[-1]
    if type(part) is not ToolResult:
        return part
    name = as_dict(sdk_to_dict(first(sdk_to_dict(block), *_RESPONSE))).get("name")
    fitting = [call for call in waiting if call.id == part.call_id] or [call for call in waiting if call.name == name]
    if not fitting:
        return replace(part, call_id=part.call_id or as_text(name))
    if not part.stays_open:
        waiting.remove(fitting[0])
    return replace(part, call_id=fitting[0].id)


def _write_part(part: Part, block: Any, names: ToolNames) -> Any:
    old = as_dict(sdk_to_dict(block))
    if type(part) is ToolCall:
        key = next((key for key in _CALL if key in old), _CALL[0])
        new = {**old, key: {**as_dict(sdk_to_dict(old.get(key))), "name": part.name, "args": call_input(part)}}
    elif type(part) is ToolResult:
        key = next((key for key in _RESPONSE if key in old), _RESPONSE[0])
        new = {**old, key: _response(part, as_dict(sdk_to_dict(old.get(key))), names)}
    else:
        new = {**old, "text": part.text} if isinstance(part, Text | Thinking) else {"text": part_text(part)}
    return block.model_validate(new) if hasattr(block, "model_validate") else new


def _response(result: ToolResult, old: Record, names: ToolNames) -> Record:
    if not old:
        own_id = {} if result.call_id.startswith(OUR_ID) else {"id": result.call_id}
        old = {**own_id, "name": names.get(result.call_id, result.call_id)}
    new = {**old, "response": {"error" if result.is_error else "output": result.text}}
    new["parts"] = kept_media(as_blocks(old.get("parts")), result)
    return {key: value for key, value in new.items() if value or key != "parts"}


def write(message: Message, names: ToolNames) -> list[Any]:
    records = message.raw if isinstance(message.raw, list) else []
    old = [block for record in records for block in _parts(record)]
    ids = {p.ref: p for p in message.parts if isinstance(p, ToolCall | ToolResult)}

    def as_read(block: Any, ref: int) -> Part:
        part, now = _read_part(block, ref), ids.get(ref)
        if type(part) is ToolCall and type(now) is ToolCall:
            return replace(part, id=now.id)
        return replace(part, call_id=now.call_id) if type(part) is ToolResult and type(now) is ToolResult else part

    parts = rewritten_blocks(old, message.parts, as_read, partial(_write_part, names=names))
    if not records:
        return [{"role": "model" if message.role == "assistant" else "user", "parts": parts}]
    return [_with_parts(records[0], parts)]


def _with_parts(content: Any, parts: list[Any]) -> Any:
    if isinstance(content, dict):
        return {**content, "parts": parts}
    part_type = type(content.parts[0])
    return content.model_copy(update={"parts": [part_type.model_validate(part) for part in parts]})


def _only_responds(content: Any) -> bool:
    parts = _parts(content)
    return bool(parts) and all(first(as_dict(sdk_to_dict(part)), *_RESPONSE) for part in parts)


def gather(contents: list[Any]) -> list[Any]:
    """The responses to one turn's calls must be in one turn too."""
    gathered = []
    for responds, group in groupby(contents, _only_responds):
        run = list(group)
        joins = responds and len(run) > 1
        gathered += [_with_parts(run[0], [part for content in run for part in _parts(content)])] if joins else run
    return gathered


def _field(value: Any, name: str) -> Any:
    """The SDK takes its own objects, and dicts in either spelling."""
    if not isinstance(value, dict):
        return getattr(value, name, None)
    head, *rest = name.split("_")
    return value.get(name, value.get(head + "".join(word.title() for word in rest)))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]


def _contents(given: Any) -> list[Any]:
    """The SDK also takes parts and strings without a Content around them, and makes a turn of each run."""
    contents: list[Any] = []
    for bare, items in groupby(_listed(given), lambda item: _field(item, "parts") is None and not _field(item, "role")):
        if not bare:
            contents += items
            continue
        parts = [_as_part(part) for item in items for part in _listed(item)]
        for calls, run in groupby(parts, lambda part: bool(_field(part, "function_call"))):
            contents.append({"role": "model" if calls else "user", "parts": list(run)})
    return contents


def _as_part(given: Any) -> Any:
    if isinstance(given, str):
        return {"text": given}
    if isinstance(given, dict) or hasattr(given, "function_call"):
        return given
    from google.genai import types

    return (types.UserContent(given).parts or [])[0]  # a file or a picture


def _to_chat(contents: Any) -> list[Record]:
    records = []
    names: dict[str, str] = {}
    for message in read(_contents(contents)):
        if message.role == "assistant":  # its texts may be a stream's chunks, cut in mid-word
            text = "".join(part.text for part in message.parts if type(part) is Text)
            message = message.with_parts([Text(text), *(part for part in message.parts if type(part) is not Text)])
        names |= {call.id: call.name for call in message.calls if call.id.startswith(OUR_ID)}
        records += openai_dicts(message.with_parts(_named(part, names) for part in message.parts))
    return records


def _named(part: Part, names: dict[str, str]) -> Part:
    """A call without an id goes by its name, which is the same in the reply and when the app sends that back."""
    if type(part) is ToolCall:
        return replace(part, id=names.get(part.id, part.id))
    return replace(part, call_id=names.get(part.call_id, part.call_id)) if type(part) is ToolResult else part


def _tool_record(tool: Any) -> Any:
    """The SDK also takes a Python function or an MCP session as a tool. Only its name is recorded."""
    if isinstance(tool, dict) or hasattr(tool, "model_dump"):
        return as_data(tool)
    return {"name": getattr(tool, "__name__", type(tool).__name__)}


def _read_prompt(request: Record) -> Prompt:
    config = request.get("config")
    system = "\n".join(message.text for message in read(_contents(_field(config, "system_instruction"))))
    return Prompt(_contents(request["contents"]), system, list(map(_tool_record, _listed(_field(config, "tools")))))


def _read_stream(chunks: list[Record]) -> ModelResponse:
    candidates = [c for chunk in chunks for c in chunk.get("candidates", []) if not c.get("index")]
    parts = [part for candidate in candidates for part in candidate.get("content", {}).get("parts", [])]
    reply = next(iter(_to_chat({"role": "model", "parts": parts})), None)
    counts: Record = next((chunk["usage_metadata"] for chunk in reversed(chunks) if "usage_metadata" in chunk), {})
    usage = with_terms(gemini_usage(counts), id=chunks[-1].get("response_id"))
    return ModelResponse(reply, chunks[-1].get("model_version"), usage, any(c.get("finish_reason") for c in candidates))


API = ProviderApi("gemini", claims, read, write, "gemini", gather=gather, one_record_each=False)
ENDPOINT = Endpoint(
    "gemini", "contents", _read_prompt, lambda response: _read_stream([response]), _read_stream, to_chat=_to_chat
)
