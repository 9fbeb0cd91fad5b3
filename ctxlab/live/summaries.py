"""Recognises the request with which an agent asks for the summary that will replace its history."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.text.json_values import as_dict, as_text, sdk_to_dict

OPENING_LENGTH = 2000  # characters of a block in which the request is looked for

# The wording of Claude Code, Codex, pi, opencode, Gemini CLI and Cline.
_ASKS_FOR_SUMMARY = re.compile(
    r"Your task is to create a detailed summary of (?:the|this)|CONTEXT CHECKPOINT COMPACTION"
    r"|The messages above are (?:a conversation to summarize|NEW conversation messages)"
    r"|Provide a detailed (?:prompt|summary) for continuing our conversation|generate the <state_snapshot>"
    r'|<explicit_instructions type="(?:summarize_task|condense)"'
)


def summarized_history(request: Mapping[str, Any], messages: Sequence[Any]) -> list[Any] | None:
    """The messages of a request for a summary, less the words that ask for it. None for any other request."""
    if request.get("compaction"):
        return list(messages)
    end = len(messages) - 1
    while end > 0 and as_dict(sdk_to_dict(messages[end])).get("role") == "system":  # Claude Code's reminders come last
        end -= 1
    last = as_dict(sdk_to_dict(messages[end])) if messages else {}
    if last.get("type") == "compaction_trigger":
        return list(messages[:end])
    key = "content" if "content" in last else "parts"
    blocks = as_blocks(last.get(key)) if last.get("role") in ("user", "developer") else []
    others = [block for block in blocks if not _asks(block)]
    if len(others) == len(blocks):
        return None
    return [*messages[:end], *([{**last, key: others}] if others else [])]


def _asks(block: Any) -> bool:
    text = block if isinstance(block, str) else as_text(as_dict(sdk_to_dict(block)).get("text"))
    return bool(_ASKS_FOR_SUMMARY.search(text, 0, OPENING_LENGTH))
