"""Estimates the usage that a Claude Code session would have had without the plug-in that compacted it."""

from __future__ import annotations

from itertools import pairwise

from msgspec.structs import replace

from ctxlab.core.billing.prompt_cache import FULL_HIT_SLACK, PromptCache, pause
from ctxlab.core.billing.sizes import recorded_usage
from ctxlab.core.model import ExtraCall, Session, Usage
from ctxlab.core.text.json_values import as_dict

# The medians of Claude Code's own compactions in the public logs, of which there are only five.
SUMMARY_TOKENS = 4_000
LEFT_TOKENS = 15_000  # the summary and the files that it attaches again, on top of the opening prompt
AUTO_COMPACT_TOKENS = 400_000  # where it compacts by itself with its default model


def estimate_without_plugin(session: Session) -> Session:
    """Return the session as Claude Code alone would have been billed, or the same object if no plug-in compacted it.

    A compaction that the user or Claude Code asked for would have been a summary, with its model call. One that the
    plug-in started would not have happened.
    """
    checkpoints = as_dict(session.meta.get("checkpoints"))
    turns = [(n, usage) for n in session.turns if (usage := recorded_usage(session.messages[n]))] if checkpoints else []
    if not turns:
        return session
    cache, messages, calls = PromptCache.of(session), list(session.messages), session.extra_calls
    opening, extra = turns[0][1].prompt, 0  # `extra` is what each prompt would have held beyond the recorded one
    for (before, last), (index, usage) in pairwise(turns):
        reply, whole = messages[index], last.prompt + extra
        warm = pause(messages[before].time, reply.time) <= cache.lifetime
        starts = [compaction.at for compaction in session.compactions if before < compaction.at <= index]
        causes = {checkpoints.get(str(at)) for at in starts}
        read = usage.cache_read
        if "asked" in causes or (extra > 0 and whole > AUTO_COMPACT_TOKENS):
            calls.append(
                ExtraCall("compaction", Usage(whole, SUMMARY_TOKENS, whole * warm, model=reply.model), reply.time)
            )
            extra, read = opening + LEFT_TOKENS - usage.prompt, min(read, opening)
        elif None in causes:
            extra = 0
        elif causes:
            extra, read = whole + last.output - usage.prompt, whole if warm else read
        elif read > max(0, last.prompt - FULL_HIT_SLACK):
            read += extra
        prompt = max(usage.prompt + extra, opening)
        messages[index] = replace(reply, usage=cache.resize(usage, prompt, max(0, min(read, prompt))))
    return replace(session, messages=tuple(messages)).with_extra_calls(calls)
