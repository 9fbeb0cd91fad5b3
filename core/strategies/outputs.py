"""Tool output, whether it comes as a result or, in agents without tool calls, as a user message."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, Text, ToolResult
from ctxlab.core.pruning.plan import History
from ctxlab.core.pruning.strategy import param
from ctxlab.core.text.tokens import MEDIA_TOKENS, text_tokens


def exclude_param() -> Any:
    return param((), "Tools whose results stay whole. `*` stands for any text, as in `mcp__*`.")


def is_excluded(tool: str, exclude: Sequence[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in exclude)


def from_excluded(history: History, index: int, part: Part, exclude: Sequence[str]) -> bool:
    """Whether this part of message `index` is a result of one of these tools."""
    origin = history.call_of(index, part.call_id) if exclude and type(part) is ToolResult else None
    return origin is not None and is_excluded(origin[1].name, exclude)


def cuttable(history: History, index: int, exclude: Sequence[str]) -> list[tuple[int, Text | ToolResult]]:
    """The outputs of message `index`, if it is still there, less those of the excluded tools."""
    message = history.messages[index]
    found = message.outputs if message else []
    return [(position, part) for position, part in found if not from_excluded(history, index, part, exclude)]


def output_tokens(part: Text | ToolResult) -> int:
    return text_tokens(part.text) + (MEDIA_TOKENS * len(part.media) if isinstance(part, ToolResult) else 0)


def rewritten(part: Text | ToolResult, text: str) -> Part:
    """The part with this text and no pictures."""
    return replace(part, text=text, media=()) if isinstance(part, ToolResult) else replace(part, text=text)


def with_changes(message: Message, changes: Mapping[int, Part]) -> Message:
    """The message with the parts at these positions exchanged."""
    return message.with_parts(changes.get(position, part) for position, part in enumerate(message.parts))
