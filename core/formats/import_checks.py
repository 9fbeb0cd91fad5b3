"""An import checks itself: signs, within a session, that its file holds more than was read."""

from __future__ import annotations

import re
from itertools import pairwise

from ctxlab.core.model import SELF_CONTAINED, Session, Unknown
from ctxlab.core.placeholders import CUT_NOTE
from ctxlab.core.providers.chat import ANTHROPIC_BLOCKS
from ctxlab.core.providers.responses import CLIENT_ITEMS
from ctxlab.core.text.literals import shown_texts
from ctxlab.core.text.tokens import message_tokens

MIN_OCCURRENCES = 2  # empty results, empty replies or gaps; one alone may well be a quiet command
# In whole public sessions, prompts grew by at most 3.4 times what was read.
GROWTH_RATIO = 4
GROWTH_TOKENS = 2000  # a smaller gap is a tool definition or a reminder
_OTHER_BLOCKS = ("additional_tools", "audio", "encrypted_content", "item_reference", "output_config")
_FAMILIAR = frozenset({*SELF_CONTAINED, *ANTHROPIC_BLOCKS, *CLIENT_ITEMS, *_OTHER_BLOCKS})
_PROVIDER_TOOL = re.compile(r"(?:tool_use|tool_result|_call|_output)$|^(?:mcp_|citable |builtin-tool-)")


def signs_of_misreading(session: Session) -> list[str]:
    """Each reason to think that the session was misread."""
    found = []
    results = [result for message in session.messages for result in message.results]
    if len(results) >= MIN_OCCURRENCES and not any(result.text or result.media for result in results):
        found.append(f"all {len(results):,} of its tool results are empty")
    replies = [message for message in session.messages if message.is_reply]
    if len(replies) >= MIN_OCCURRENCES and not any(reply.parts for reply in replies):
        found.append(f"all {len(replies):,} of its replies are empty")
    if (growth := _unexplained_growth(session)) and not _was_pruned(session):
        found.append(growth)
    return found


def _was_pruned(session: Session) -> bool:
    """Whether it has our own notes on cuts. Such a log keeps the usage that was recorded for the whole messages."""
    return any(CUT_NOTE.search(text) for message in session.messages for text in shown_texts(message))


def _unexplained_growth(session: Session) -> str | None:
    """The doubt to raise if the recorded prompts grow, from turn to turn, by far more than the messages account for."""
    billed = [(i, m.usage) for i, m in enumerate(session.messages) if m.is_reply and m.usage and m.usage.prompt]
    compacted = {compaction.at for compaction in session.compactions}
    steps = [
        (start, end, before.output, after.prompt - before.prompt)
        for (start, before), (end, after) in pairwise(billed)
        if compacted.isdisjoint(range(start + 1, end + 1))
    ]
    recorded, read, gaps = sum(grown for *_, grown in steps), 0, 0
    for start, end, output, grown in steps:
        reply, *others = map(message_tokens, session.messages[start:end])
        explained = max(reply, output) + sum(others)  # the output counts thinking that the log may hide
        read += explained
        gaps += grown > GROWTH_RATIO * explained  # a lone one may be a tool being loaded
        if recorded <= max(GROWTH_RATIO * read, read + GROWTH_TOKENS):
            return None  # `read` only rises, so the remaining messages need not be counted
    if steps and gaps >= min(MIN_OCCURRENCES, len(steps)):
        return f"its recorded prompts grow by {recorded:,} tokens, but the messages read by only about {read:,}"
    return None


def unfamiliar_blocks(session: Session) -> set[str]:
    """The kinds of block in the session that are neither interpreted nor known to be a provider's own."""
    kinds = {part.kind for message in session.messages for part in message.parts if type(part) is Unknown}
    return {kind for kind in kinds if kind not in _FAMILIAR and not _PROVIDER_TOOL.search(kind)}
