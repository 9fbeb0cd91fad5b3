"""For an app that pruned its own requests: the usage that they would have had if sent whole."""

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
    sent: int  # estimated tokens, as is the next
    cut: int
    edits: Any


def pruned_itself(session: Session) -> bool:
    return any(call.cut for call in _calls(session))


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
    """The session itself, unless its journal says that requests were pruned."""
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
