"""No text holds half a surrogate pair, as an app leaves when it cuts text by UTF-16 units."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, Text, ToolCall, ToolResult
from ctxlab.core.pruning.rules.rule import EVERY_PROVIDER, Position, Rewrite, Rule


def _is_broken(part: Part) -> bool:
    text = part.arguments if type(part) is ToolCall else part.text if isinstance(part, Text | ToolResult) else ""
    return whole(text) is not text


def whole(text: str) -> str:
    try:
        if not text.isascii():
            text.encode("utf-16-le")
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def _mended(part: Part) -> Part:
    if type(part) is ToolCall:
        return replace(part, arguments=whole(part.arguments))
    return replace(part, text=whole(part.text)) if isinstance(part, Text | ToolResult) else part


def check(message: Message, place: Position) -> Iterator[str]:
    if any(map(_is_broken, message.parts)):
        yield "it holds half a character"


def mend(draft: Rewrite) -> None:
    if any(map(_is_broken, draft.parts)):
        draft.rewrite(map(_mended, draft.parts), "half a character is refused")


RULE = Rule("whole characters", EVERY_PROVIDER, check, mend)
