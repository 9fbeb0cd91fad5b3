"""Tool output, whether it comes as a result or, in agents without tool calls, as a user message."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, Text, ToolResult
from ctxlab.core.tokens import MEDIA_TOKENS, text_tokens

_NOTE_TOKENS = 10  # of the note that says what was cut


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


def shorten(text: str, max_tokens: int, head: float = 0.6) -> str:
    """The start and the end of a text, cut at line ends where there are any near, with a note of what is missing."""
    tokens = text_tokens(text)
    if tokens <= max_tokens:
        return text
    room = max(0, len(text) * (max_tokens - _NOTE_TOKENS) // tokens)
    start, end = text[: int(room * head)], text[len(text) - (room - int(room * head)) :]
    if (line_end := start.rfind("\n")) > len(start) // 2:
        start = start[:line_end]
    if 0 <= (line_end := end.find("\n")) < len(end) // 2:
        end = end[line_end + 1 :]
    if start and "\ud800" <= start[-1] <= "\udbff":
        start = start[:-1]
    if end and "\udc00" <= end[0] <= "\udfff":
        end = end[1:]
    note = f"[... {len(text) - len(start) - len(end):,} characters cut ...]"
    return "\n".join(filter(None, (start, note, end)))
