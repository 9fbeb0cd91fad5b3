"""Reads token usage, as providers and frameworks spell it."""

from __future__ import annotations

import math
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Usage
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, first, sdk_to_dict

MIN_CACHEABLE = 1024  # tokens; for a shorter prompt, missing cache counts hide nothing
RESPONSE_TERMS = ("usage", "id", "service_tier", "system_fingerprint", "timings")  # the keys that a bill depends on
_PRICED_TIERS = ("fast", "ultrafast", "priority", "flex", "batch")  # the others cost the standard price


def usage_of(
    prompt: Any,
    output: Any,
    cache_read: Any = None,
    cache_write: Any = None,
    *,
    hour_write: Any = 0,
    thinking: Any = 0,
) -> Usage | None:
    """Build usage from a log's counts. All zeros mean that none was recorded, and give None.

    Args:
        prompt: The input tokens, cached ones included.
        output: The output tokens, thinking included.
        cache_read: The tokens read from the cache, or None if the log does not say.
        cache_write: The tokens written to the cache, or None if the log does not say.
        hour_write: The part of those that was written for the provider's long lifetime.
        thinking: The part of the output that was thinking.
    """
    read, hour = as_count(cache_read), as_count(hour_write)
    write = max(as_count(cache_write), hour)
    total = as_count(prompt)
    if total < read + write:  # some gateways pass on Anthropic's count, which leaves them out
        total += read + write
    unknown = cache_read is None and cache_write is None and not hour and total >= MIN_CACHEABLE
    usage = Usage(total, as_count(output), read, write, hour, as_count(thinking), cache_unknown=unknown)
    return usage if usage.prompt or usage.output else None


def with_terms(
    usage: Usage | None, *, id: Any = None, tier: Any = None, gateway: Any = None, agent_usd: Any = None
) -> Usage | None:
    """Add what a log records beside the counts. Each argument sets the `Usage` field of that name, if it is valid."""
    if usage is None:
        return None
    return replace(
        usage,
        id=as_name(id) or usage.id,
        tier=usage.tier or (tier if tier in _PRICED_TIERS else None),
        gateway=usage.gateway or as_name(gateway),
        agent_usd=as_dollars(agent_usd) or usage.agent_usd,  # agents log 0 for a model that they cannot price
    )


def as_dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 1e9 and math.isfinite(value) else None


def response_usage(response: Record) -> Usage | None:
    """Read the usage of a whole API response, with the response's id and service tier, and who served it."""
    usage, id = read_usage(response.get("usage")), as_name(response.get("id"))
    gateway = "openrouter" if id and id.startswith("gen-") else None
    if response.get("system_fingerprint") == "fp_ollama":
        gateway = "ollama"
    elif "predicted_ms" in as_dict(response.get("timings")):
        gateway = "llama.cpp"
    return with_terms(usage, id=id, tier=response.get("service_tier"), gateway=gateway)


def read_usage(usage: Any) -> Usage | None:
    """Read a usage object of Anthropic, OpenAI chat, OpenAI Responses, OpenRouter or LangChain."""
    usage = sdk_to_dict(usage)
    if not isinstance(usage, dict):
        return None
    iterations = [as_dict(iteration) for iteration in as_list(usage.get("iterations"))]
    is_plain = len(iterations) < 2 and all(one.get("type", "message") == "message" for one in iterations)
    found = _counts(usage) if is_plain else _iterated(iterations, usage) or _counts(usage)
    if found is None:
        return None
    tier = next((tier for tier in (usage.get("speed"), usage.get("service_tier")) if tier in _PRICED_TIERS), found.tier)
    region = "us" if usage.get("inference_geo") == "us" else None
    billed = as_dollars(usage.get("cost"))
    if billed is not None and usage.get("is_byok"):  # OpenRouter then bills only its fee, and the provider the rest
        billed += as_dollars(as_dict(usage.get("cost_details")).get("upstream_inference_cost")) or 0.0
    if not (tier or region or billed is not None):
        return found
    sides = tuple(replace(side, tier=None if side.model else tier, region=region) for side in found.side_calls)
    return replace(found, tier=tier, region=region, billed_usd=billed, side_calls=sides)


def _counts(usage: Record) -> Usage | None:
    given = as_dict(first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details"))
    made = as_dict(first(usage, "completion_tokens_details", "output_tokens_details", "output_token_details"))
    tier = next((tier for tier in _PRICED_TIERS if tier in given), None) if given else None
    if tier:  # LangChain puts the tier in front of each key, as in "flex_cache_read"
        given, made = ({key.removeprefix(f"{tier}_"): n for key, n in counts.items()} for counts in (given, made))
    prompt = first(usage, "prompt_tokens", "input_tokens")
    read, write = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    if (read or write) and "prompt_tokens" not in usage:  # only Anthropic leaves cached tokens out of its input
        prompt = as_count(prompt) + as_count(read) + as_count(write)
    lifetimes = (
        as_dict(usage.get("cache_creation"))
        or as_dict(first(given, "cache_creation_token_details", "cache_write_tokens_details"))
        or given
    )
    long_write = as_count(first(lifetimes, "ephemeral_1h_input_tokens", "ttl_12h_tokens"))
    reads = [read, first(given, "cached_tokens", "cache_read")]
    reads.append(first(usage, "cached_input_tokens", "cached_tokens", "prompt_cache_hit_tokens"))
    writes = [write, first(given, "cache_write_tokens", "cache_creation"), usage.get("cache_write_input_tokens")]
    writes.append(long_write + as_count(lifetimes.get("ephemeral_5m_input_tokens")) or None)
    found = usage_of(
        prompt,
        first(usage, "completion_tokens", "output_tokens"),
        _first_count(reads),
        _first_count(writes),
        hour_write=long_write,
        thinking=first(made, "reasoning_tokens", "reasoning", "thinking_tokens")
        or usage.get("reasoning_output_tokens"),
    )
    return with_terms(found, tier=tier) if tier else found


def _first_count(spellings: list[Any]) -> int | None:
    """Return the first count above zero, 0 if all that are given are zero, and None if none is given."""
    counts = [as_count(count) for count in spellings if count is not None]
    return next(filter(None, counts), 0) if counts else None


def _iterated(iterations: list[Record], totals: Record) -> Usage | None:
    """Split the calls that Anthropic made for one reply. The last one that wrote the reply has the context's size."""
    calls = [
        (one.get("type") in ("message", "fallback_message"), replace(usage, model=as_name(one.get("model"))))
        for one in iterations
        if (usage := _counts(one))
    ]
    if calls and not any(is_reply for is_reply, _ in calls):  # the totals leave out a compaction, and may be zero
        calls.append((True, _counts(totals) or Usage(0)))
    calls.sort(key=lambda call: call[0])
    return replace(calls[-1][1], side_calls=tuple(usage for _, usage in calls[:-1])) if calls else None


def gemini_usage(counts: Record) -> Usage | None:
    """Read Gemini's usage metadata, whose keys are in camel case in JSON and in snake case in the SDK."""
    counts = {key.replace("_", "").lower().removesuffix("tokencount"): count for key, count in counts.items()}
    # What Gemini's own tools fetched is billed as input, and thinking as output. Both are counted apart.
    prompt = as_count(counts.get("prompt")) + as_count(counts.get("tooluseprompt"))
    output = as_count(counts.get("candidates")) + as_count(counts.get("thoughts"))
    if total := as_count(counts.get("total")):  # behind some gateways, the candidates already include the thinking
        output = max(as_count(counts.get("candidates")), total - prompt)
    usage = usage_of(prompt, output, counts.get("cachedcontent") or 0, thinking=counts.get("thoughts"))
    tier = first(counts, "servicetier", "traffictype")  # Vertex AI has the second, as "ON_DEMAND_FLEX"
    return with_terms(usage, tier=str(tier).lower().rpartition(".")[2].removeprefix("on_demand_"))
