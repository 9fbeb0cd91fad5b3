"""The tool with which a model asks for the whole of a text that was cut."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ctxlab.core.errors import SpecError
from ctxlab.core.model import Message
from ctxlab.core.strategies.distill.originals import HANDLE, handle_of
from ctxlab.core.strategies.distill.pieces import cuttable_texts

NAME = "read_cut"
DESCRIPTION = "Get the whole of an old tool output or argument that was shortened. Its note gives the handle."
MAX_ASKED = 4096  # characters; enough for a note's whole path
NOT_FOUND = (
    "No text in this conversation has that handle. Copy it from the note, or repeat the call that gave the text."
)


def original(handle: object, messages: Sequence[Message]) -> str | None:
    """A model wrote the handle, so it is only compared with those of this conversation, and never opens a file."""
    asked = set(HANDLE.findall(handle[:MAX_ASKED])[-1:]) if isinstance(handle, str) else set()
    texts = (text for message in reversed(messages) for text in cuttable_texts(message))
    return next((text for text in texts if handle_of(text) in asked), None) if asked else None


def definition(api: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": {"handle": {"type": "string"}}, "required": ["handle"]}
    named = {"name": NAME, "description": DESCRIPTION}
    shapes: dict[str, dict[str, Any]] = {
        "openai": {"type": "function", "function": {**named, "parameters": schema}},
        "responses": {"type": "function", **named, "parameters": schema, "strict": False},
        "anthropic": {**named, "input_schema": schema},
        "gemini": {"function_declarations": [{**named, "parameters_json_schema": schema}]},
        "bedrock": {"toolSpec": {**named, "inputSchema": {"json": schema}}},
    }
    if api not in shapes:
        raise SpecError(f"There is no tool definition for {api!r}. Choose from: {', '.join(shapes)}.")
    return shapes[api]
