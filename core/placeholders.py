"""The texts that repair and conversion put where a provider needs something to be."""

from __future__ import annotations

import re

from ctxlab.core.model import Provider
from ctxlab.core.text.tokens import MESSAGE_TOKENS, text_tokens

REMOVED_RESULT = "[Result removed to save space]"
MISSING_RESULT = "[No result was recorded]"
BRIDGE = "[Earlier messages omitted]"
OPENING = "[The conversation starts here]"  # for one that never opened with the user

# These texts, and the notes that strategies leave where they cut.
CUT_NOTE = re.compile(
    rf"{re.escape(REMOVED_RESULT)}|{re.escape(BRIDGE)}|\[(?:Old tool output removed|Quotes from the earlier messages)"
    r"|\b(?:handle |cut-)[0-9a-f]{12}\b|\bcharacters cut \.\.\.\]"
)

PLACEHOLDER_TOKENS = MESSAGE_TOKENS + max(text_tokens(REMOVED_RESULT), text_tokens(MISSING_RESULT))
BRIDGE_TOKENS = MESSAGE_TOKENS + text_tokens(BRIDGE)

# The providers whose conversations must open with the user.
USER_FIRST: tuple[Provider, ...] = ("anthropic", "gemini")
