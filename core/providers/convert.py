"""What every provider's writer needs to restate a message of another format."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ctxlab.core.model import Media, Part, Text, ToolResult, Unknown
from ctxlab.core.text.json_values import Record, as_dict, as_name, as_text

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
MAX_NAME = 64  # OpenAI's limit on a tool's name, and the stricter of the two


def legal_name(name: str) -> str:
    """A tool's name or a call's id in the characters that both providers allow."""
    return _NOT_IN_NAMES.sub("_", name)[:MAX_NAME] or "tool"


def image_url(block: Record) -> str | None:
    """The address or data URL of an image block of any dialect."""
    source = as_dict(block.get("source")) or block
    mime = as_text(source.get("media_type") or source.get("mimeType"))
    if mime.startswith("image/") and as_name(source.get("data")):
        return f"data:{mime};base64,{source['data']}"
    url = block.get("image_url") or (source.get("url") if block.get("type") == "image" else None)
    return as_name(url.get("url") if isinstance(url, dict) else url)


def words(part: Part) -> str:
    """What stands for a part in a format that can only hold it as text."""
    if type(part) is Media:
        return f"[{part.kind}]"
    if type(part) is ToolResult:
        return "\n".join(filter(None, [part.text, *map(words, part.media)]))
    return part.text if isinstance(part, (Text, Unknown)) else ""


def joined(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, map(words, parts)))
