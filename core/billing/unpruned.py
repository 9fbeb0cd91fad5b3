"""Estimates the usage that an app's pruned requests would have had if they had been sent whole."""

from __future__ import annotations

from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from msgspec.structs import replace

from ctxlab.core.billing.prompt_cache import FULL_HIT_SLACK, PromptCache, pause
from ctxlab.core.billing.sizes import SCALE_RANGE, recorded_usage
from ctxlab.core.model import Message, Session, Usage
from ctxlab.core.text.json_values import as_count, as_dict


class _PrunedCall(NamedTuple):
    position: int
    reply: Message
    usage: Usage
    sent: int  # estimated tokens
    cut: int  # estimated tokens
    edits: Any


def pruning_changed(session: Session, before: Message, reply: Message) -> bool:
    """Return whether the app's own pruning made other edits for this reply than for the one before."""
    audits = as_dict(session.meta.get("audits"))
    return (as_dict(audits.get(before.id)).get("edits") or []) != (as_dict(audits.get(reply.id)).get("edits") or [])


def _calls(session: Session) -> list[_PrunedCall]:
    audits = as_dict(session.meta.get("audits"))
    calls = []
    for index in session.turns if audits else ():
        reply = session.messages[index]
        if usage := recorded_usage(reply):
            audit = as_dict(audits.get(reply.id))
            before, after = as_count(audit.get("tokens_before")), as_count(audit.get("tokens_after"))
            calls.append(_PrunedCall(index, reply, usage, after, max(0, before - after), audit.get("edits") or []))
    return calls


def estimate_unpruned(session: Session) -> Session:
    """Return the session with the usage of unpruned requests, or the same object if its journal shows no pruning."""
    calls = _calls(session)
    if not any(call.cut for call in calls):
        return session
    cache = PromptCache.of(session)
    caches = any(call.usage.cache_read for call in calls)
    scale = _scale(calls)
    messages = list(session.messages)
    last: _PrunedCall | None = None
    for call in calls:
        prompt, read = call.usage.prompt + round(scale * call.cut), call.usage.cache_read
        if last is not None:
            last_prompt = last.usage.prompt + round(scale * last.cut)
            if read > max(0, last.usage.prompt - FULL_HIT_SLACK):
                read += last_prompt - last.usage.prompt
            elif caches and call.edits != last.edits and pause(last.reply.time, call.reply.time) <= cache.lifetime:
                read = last_prompt  # only the edit kept it from being read
        usage = cache.resize(call.usage, prompt, min(read, prompt))
        growth = prompt / call.usage.prompt  # a stated cost cannot be split, so it grows with the prompt
        usage = replace(usage, billed_usd=usage.billed_usd and growth * usage.billed_usd)
        messages[call.position] = replace(call.reply, usage=usage)
        last = call
    meta = {key: value for key, value in session.meta.items() if key != "audits"}
    return replace(session, messages=tuple(messages), meta=meta)


def _scale(calls: list[_PrunedCall]) -> float:
    """Real tokens for each estimated one, from how the two moved together."""
    scales = [
        (later.usage.prompt - earlier.usage.prompt) / (later.sent - earlier.sent)
        for earlier, later in pairwise(calls)
        if earlier.sent and later.sent and later.sent != earlier.sent
    ]
    return median([scale for scale in scales if SCALE_RANGE[0] <= scale <= SCALE_RANGE[1]] or [1.0])
