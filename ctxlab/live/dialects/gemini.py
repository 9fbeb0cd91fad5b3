"""google-genai's generate_content. Of several candidates, the first is recorded."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Part, Text, ToolCall, ToolResult
from ctxlab.core.providers import gemini
from ctxlab.core.providers.openai_chat import openai_dicts
from ctxlab.core.providers.server_side_history import held_history
from ctxlab.core.providers.usage import usage_of
from ctxlab.core.text.json_values import Record, as_count
from ctxlab.live.dialects.base import (
    Answer,
    Arguments,
    Dialect,
    Prompt,
    Request,
    as_data,
    system_dicts,
)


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
        parts = [_part(part) for item in items for part in _listed(item)]
        for calls, run in groupby(parts, lambda part: bool(_field(part, "function_call"))):
            contents.append({"role": "model" if calls else "user", "parts": list(run)})
    return contents


def _part(given: Any) -> Any:
    if isinstance(given, str):
        return {"text": given}
    if isinstance(given, dict) or hasattr(given, "function_call"):
        return given
    from google.genai import types

    return (types.UserContent(given).parts or [])[0]  # a file or a picture


def _dicts(contents: Any) -> list[Record]:
    records = []
    names: dict[str, str] = {}
    for message in gemini.read(_contents(contents)):
        if message.role == "assistant":  # its texts may be a stream's chunks, cut in mid-word
            text = "".join(part.text for part in message.parts if type(part) is Text)
            message = message.with_parts([Text(text), *(part for part in message.parts if type(part) is not Text)])
        names |= {call.id: call.name for call in message.calls if call.id.startswith(gemini.OUR_ID)}
        records += openai_dicts(message.with_parts(_named(part, names) for part in message.parts))
    return records


def _named(part: Part, names: dict[str, str]) -> Part:
    """A call without an id goes by its name, which is the same in the reply and when the app sends that back."""
    if type(part) is ToolCall:
        return replace(part, id=names.get(part.id, part.id))
    return replace(part, call_id=names.get(part.call_id, part.call_id)) if type(part) is ToolResult else part


def _system(arguments: Arguments) -> str:
    return "\n".join(
        message.text for message in gemini.read(_contents(_field(arguments.get("config"), "system_instruction")))
    )


def _tools(arguments: Arguments) -> list[Any]:
    """A Python function stands for a tool, and an MCP session for several. Only their names are recorded."""
    return [
        as_data(tool) if isinstance(tool, dict) or hasattr(tool, "model_dump") else {"name": _name(tool)}
        for tool in _listed(_field(arguments.get("config"), "tools"))
    ]


def _name(tool: Any) -> str:
    return str(getattr(tool, "__name__", type(tool).__name__))


def request(arguments: Arguments) -> Request:
    return Request(
        [*system_dicts(_system(arguments)), *_dicts(arguments["contents"])], _tools(arguments), held_history(arguments)
    )


def fold(chunks: list[Record]) -> Answer:
    candidates = [c for chunk in chunks for c in chunk.get("candidates", []) if not c.get("index")]
    parts = [part for candidate in candidates for part in candidate.get("content", {}).get("parts", [])]
    reply = next(iter(_dicts({"role": "model", "parts": parts})), None)
    counts: Record = next((chunk["usage_metadata"] for chunk in reversed(chunks) if "usage_metadata" in chunk), {})
    output = as_count(counts.get("candidates_token_count")) + as_count(counts.get("thoughts_token_count"))
    usage = usage_of(counts.get("prompt_token_count"), output, counts.get("cached_content_token_count"))
    return Answer(reply, chunks[-1].get("model_version"), usage, any(c.get("finish_reason") for c in candidates))


def prompt(arguments: Arguments) -> Prompt:
    return Prompt("contents", _contents(arguments["contents"]), _system(arguments), _tools(arguments))


GEMINI = Dialect("gemini", request, lambda response: fold([response]), fold, prompt)
