"""Recognises the requests that an agent makes about its conversation, whose replies do not join it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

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
_ASKS_FOR_SUGGESTION = re.compile(r"\A\[SUGGESTION MODE:")  # Claude Code guesses the user's next prompt


class SideRequest(NamedTuple):
    kind: Literal["compaction", "side"]  # the first asks for the summary that will replace the history
    history: list[Any]  # its messages, less the words that ask


def side_request(request: Mapping[str, Any], messages: Sequence[Any]) -> SideRequest | None:
    """None for a request that is a turn of its conversation."""
    if request.get("compaction"):
        return SideRequest("compaction", list(messages))
    end = len(messages) - 1
    while end > 0 and as_dict(sdk_to_dict(messages[end])).get("role") == "system":  # Claude Code's reminders come last
        end -= 1
    last = as_dict(sdk_to_dict(messages[end])) if messages else {}
    if last.get("type") == "compaction_trigger":
        return SideRequest("compaction", list(messages[:end]))
    key = "content" if "content" in last else "parts"
    blocks = as_blocks(last.get(key)) if last.get("role") in ("user", "developer") else []
    for words in (_ASKS_FOR_SUMMARY, _ASKS_FOR_SUGGESTION):
        others = [block for block in blocks if not words.search(_text(block), 0, OPENING_LENGTH)]
        if len(others) < len(blocks):
            history = [*messages[:end], *([{**last, key: others}] if others else [])]
            return SideRequest("compaction" if words is _ASKS_FOR_SUMMARY else "side", history)
    return None


def _text(block: Any) -> str:
    return block if isinstance(block, str) else as_text(as_dict(sdk_to_dict(block)).get("text"))
