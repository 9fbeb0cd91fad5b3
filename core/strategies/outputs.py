"""Tool output, whether it comes as a result or, in agents without tool calls, as a user message."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, Text, ToolResult
from ctxlab.core.text.tokens import MEDIA_TOKENS, text_tokens


def outputs(message: Message) -> list[tuple[int, Text | ToolResult]]:
    """The parts of a message that are tool output, with their positions."""
    as_text = message.author == "tool"
    return [
        (position, part)
        for position, part in enumerate(message.parts)
        if type(part) is ToolResult or (as_text and type(part) is Text)
    ]


def output_tokens(part: Text | ToolResult) -> int:
    return text_tokens(part.text) + (MEDIA_TOKENS * len(part.media) if isinstance(part, ToolResult) else 0)


def rewritten(part: Text | ToolResult, text: str) -> Part:
    """The part with this text and no pictures."""
    return replace(part, text=text, media=()) if isinstance(part, ToolResult) else replace(part, text=text)


def with_changes(message: Message, changes: Mapping[int, Part]) -> Message:
    """The message with the parts at these positions exchanged."""
    return message.with_parts(changes.get(position, part) for position, part in enumerate(message.parts))
