"""How a session used the prompt cache, as far as its log shows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from ctxlab.core.billing.sizes import recorded_usage
from ctxlab.core.model import Message, Session, Usage

CacheBreak = Literal["edit", "compaction", "expired", "model changed", "changed prefix", "no caching"]

FIVE_MINUTES, HALF_HOUR, HOUR = 300, 1800, 3600
LOOK_BACK_BLOCKS = 20  # how far back from a mark Anthropic looks for a prefix that it holds
# A hit that falls short of the last prompt by less than this is whole: OpenAI's blocks and an app's last words do that.
SHORTFALL = 1024
_GPT_VERSION = re.compile(r"gpt-(\d+)(?:\.(\d+))?")
_FIRST_WITH_HALF_HOUR = (5, 6)


def pause(before: Message, reply: Message) -> float:
    """The seconds between two replies, or 0 if the log has no times."""
    return 0.0 if before.time is None or reply.time is None else reply.time - before.time


def written_lifetime(replies: Sequence[Message]) -> int | None:
    """The lifetime that most written tokens were given, where a provider charges for writing."""
    usages = [reply.usage for reply in replies if reply.usage]
    written, for_an_hour = sum([u.cache_write for u in usages]), sum([u.cache_write_1h for u in usages])
    if not written:
        return None
    return HOUR if 2 * for_an_hour > written else FIVE_MINUTES


def usual_lifetime(replies: Sequence[Message], model: str | None) -> int:
    """For a log that does not state it: the provider's default, or the longest pause that a hit outlasted."""
    version = _GPT_VERSION.search(model or "")
    longest = FIVE_MINUTES
    if version and int(version[1]) < 10 and (int(version[1]), int(version[2] or 0)) >= _FIRST_WITH_HALF_HOUR:
        longest = HALF_HOUR
    for before, reply in pairwise(replies):
        last, usage = recorded_usage(before), recorded_usage(reply)
        if last and usage and usage.cache_read > last.prompt - SHORTFALL > 0:
            longest = max(longest, int(pause(before, reply)) + 1)
    return longest


def marked_opening(session: Session, opening: int) -> int:
    """How many tokens of the system prompt and tools have a cache mark of their own.

    Agents mark the part that all their sessions share, so a first turn's hit shows its length. Without one, they are
    taken to mark it all.
    """
    usages = [usage for message in session.messages if (usage := recorded_usage(message))]
    if hits := [usage.cache_read for usage in usages if 0 < usage.cache_read <= opening]:
        return max(hits)
    system = [message.raw for message in session.messages if message.role == "system" and type(message.raw) is dict]
    return opening if not system or not usages or "cache_control" in repr([system, session.tools]) else 0


def with_cache(prompt: int, output: int, read: int, lifetime: int, least: int) -> Usage:
    """The usage of an app that caches all it can, given how much of the prompt is held."""
    if prompt < least:
        return Usage(prompt, output)
    read = read if read >= least else 0
    return Usage(prompt, output, read, prompt - read, prompt - read if lifetime >= HOUR else 0)


def resized(recorded: Usage, prompt: int, read: int, lifetime: int | None) -> Usage:
    """The recorded usage with another prompt and hit. `lifetime` is None for an app that writes nothing."""
    plain = recorded.prompt - recorded.cache_read - recorded.cache_write
    uncached = prompt - read
    if uncached == plain + recorded.cache_write:
        write = recorded.cache_write
    elif lifetime is None or not (recorded.cache_read or recorded.cache_write):
        write = 0
    elif plain > max(recorded.cache_write, SHORTFALL) and uncached < plain + recorded.cache_write:
        write = min(uncached, recorded.cache_write)  # the app leaves its messages out of the cache, and they shrank
    else:
        write = max(0, uncached - plain)
    if recorded.cache_write:
        hour = round(write * recorded.cache_write_1h / recorded.cache_write)
    else:
        hour = write if lifetime == HOUR else 0
    return Usage(prompt, recorded.output, read, write, hour, recorded.thinking)
