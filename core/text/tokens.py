"""Token estimates that need no vocabulary. Where a log has usage, `billing/sizes.py` does better."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ctxlab.core.model import Media, Message, Thinking, ToolCall, ToolResult, Unknown

CHARS_PER_TOKEN = 4
MESSAGE_TOKENS = 3  # the role and delimiters around each message
MEDIA_TOKENS = 1200  # about what a screenshot costs once a provider has scaled it
# A Japanese character has two bytes more than an ASCII one and costs about one token: 1/4 + 2 * 3/8.
EXTRA_BYTE_TOKENS = 3 / 8

SIGNATURE_CHARS = 200  # of a signature that holds no thinking; the rest runs at four characters a token in real logs


def text_tokens(text: str) -> int:
    tokens = (len(text) + CHARS_PER_TOKEN - 1) // CHARS_PER_TOKEN
    if text.isascii():
        return tokens
    return tokens + int((len(text.encode("utf-8", "surrogatepass")) - len(text)) * EXTRA_BYTE_TOKENS)


def piece_tokens(text: str) -> float:
    """`text_tokens` without its rounding, so that the pieces of a text add up to the whole."""
    return len(text) / CHARS_PER_TOKEN + (len(text.encode("utf-8", "surrogatepass")) - len(text)) * EXTRA_BYTE_TOKENS


def thinking_tokens(part: Thinking) -> int:
    return max(text_tokens(part.text), (part.sealed - SIGNATURE_CHARS) // CHARS_PER_TOKEN)


def message_tokens(message: Message) -> int:
    tokens = MESSAGE_TOKENS
    for part in message.parts:
        if isinstance(part, ToolCall):
            tokens += text_tokens(part.name) + text_tokens(part.arguments)
        elif isinstance(part, Thinking):
            tokens += thinking_tokens(part)
        elif isinstance(part, Media):
            tokens += MEDIA_TOKENS
        else:
            tokens += text_tokens(part.text)
            if isinstance(part, ToolResult):
                tokens += MEDIA_TOKENS * len(part.media)
            elif isinstance(part, Unknown):
                tokens += part.unseen_tokens
    return tokens


def tools_tokens(tools: Sequence[Any] | None) -> int:
    """The cost of sending these tool definitions."""
    return text_tokens(json.dumps(list(tools), ensure_ascii=False, default=str)) if tools else 0
