"""The requests that are never pruned, and the settings in a request that pruning must heed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.text.json_values import as_dict, as_text, sdk_to_dict

OPENING_LENGTH = 2000  # characters of a message in which such a request shows itself

# How Claude Code, Codex, pi, opencode, Gemini CLI and Cline ask for the summary that replaces their history.
_ASKS_FOR_SUMMARY = re.compile(
    r"Your task is to create a detailed summary of (?:the|this)|CONTEXT CHECKPOINT COMPACTION"
    r"|The messages above are (?:a conversation to summarize|NEW conversation messages)"
    r"|Provide a detailed (?:prompt|summary) for continuing our conversation|generate the <state_snapshot>"
    r'|<explicit_instructions type="(?:summarize_task|condense)"'
)


def asks_for_summary(arguments: Mapping[str, Any], messages: Sequence[Any]) -> bool:
    """Whether an agent is compacting its history. What that summary is not shown is lost for good."""
    last = as_dict(sdk_to_dict(messages[-1])) if messages else {}
    if arguments.get("compaction") or last.get("type") == "compaction_trigger":
        return True
    blocks = as_blocks(last.get("content") or last.get("parts")) if last.get("role") in ("user", "developer") else []
    texts = (block if isinstance(block, str) else as_text(as_dict(sdk_to_dict(block)).get("text")) for block in blocks)
    return any(_ASKS_FOR_SUMMARY.search(text, 0, OPENING_LENGTH) for text in texts)


def drops_blocks(arguments: Mapping[str, Any]) -> bool:
    """Whether the request lets Anthropic drop the thinking that an edit outdates."""
    binding = as_dict(as_dict(arguments.get("thinking")).get("block_binding"))
    return binding.get("prefix_mismatch_behavior") == "drop_block"
