"""An import checks itself: signs, within a session, that its file holds more than was read."""

from __future__ import annotations

from itertools import pairwise

from ctxlab.core.model import Session
from ctxlab.core.text.tokens import message_tokens

FEWEST = 2  # empty results or replies; one alone may well be a quiet command
# In the public sessions, prompts grew by at most 2.2 times what was read, mostly through reminders that logs omit.
GROWTH_RATIO = 4
GROWTH_TOKENS = 2000  # a smaller gap is a tool definition or a reminder


def doubts(session: Session) -> list[str]:
    """Each reason to think that the session was misread."""
    found = []
    results = [result for message in session.messages for result in message.results]
    if len(results) >= FEWEST and not any(result.text or result.media for result in results):
        found.append(f"all {len(results):,} of its tool results are empty")
    replies = [message for message in session.messages if message.is_reply]
    if len(replies) >= FEWEST and not any(reply.parts for reply in replies):
        found.append(f"all {len(replies):,} of its replies are empty")
    recorded, read = growth(session)
    if recorded > GROWTH_RATIO * read and recorded > read + GROWTH_TOKENS:
        found.append(f"its recorded prompts grow by {recorded:,} tokens, but the messages read by only about {read:,}")
    return found


def growth(session: Session) -> tuple[int, int]:
    """How far the recorded prompts grow from turn to turn, and how much of that the messages account for."""
    billed = [(i, m.usage) for i, m in enumerate(session.messages) if m.is_reply and m.usage and m.usage.prompt]
    compacted = {compaction.at for compaction in session.compactions}
    recorded = read = 0
    for (start, before), (end, after) in pairwise(billed):
        if compacted.isdisjoint(range(start + 1, end + 1)):
            reply, *others = map(message_tokens, session.messages[start:end])
            recorded += after.prompt - before.prompt
            read += max(reply, before.output) + sum(others)  # the output counts thinking that the log may hide
    return recorded, read
