"""Token usage, as providers and frameworks spell it."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Usage
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_name, first, sdk_to_dict


def usage_of(
    prompt: Any, output: Any, cache_read: Any = 0, cache_write: Any = 0, *, hour_write: Any = 0, thinking: Any = 0
) -> Usage | None:
    """Usage from counts whose prompt includes the cached tokens. All zeros mean that none was recorded."""
    read, hour = as_count(cache_read), as_count(hour_write)
    write = max(as_count(cache_write), hour)
    total = as_count(prompt)
    if total < read + write:  # some gateways pass on Anthropic's count, which leaves them out
        total += read + write
    usage = Usage(total, as_count(output), read, write, hour, as_count(thinking))
    return usage if usage.prompt or usage.output else None


def read_usage(usage: Any) -> Usage | None:
    """Usage as Anthropic, OpenAI chat, OpenAI Responses or LangChain spell it."""
    usage = sdk_to_dict(usage)
    if not isinstance(usage, dict):
        return None
    iterations = usage.get("iterations")
    if isinstance(iterations, list) and len(iterations) > 1:
        return _iterated([as_dict(iteration) for iteration in iterations])
    read, write = as_count(usage.get("cache_read_input_tokens")), as_count(usage.get("cache_creation_input_tokens"))
    hour = as_dict(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")
    if (read or write) and "prompt_tokens" not in usage:  # only Anthropic leaves cached tokens out of its input
        prompt = as_count(usage.get("input_tokens")) + read + write
        return Usage(prompt, as_count(usage.get("output_tokens")), read, write, min(write, as_count(hour)))
    given = as_dict(first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details"))
    made = as_dict(first(usage, "completion_tokens_details", "output_tokens_details", "output_token_details"))
    lifetimes = as_dict(given.get("cache_creation_token_details")) or given
    hour = as_count(hour or lifetimes.get("ephemeral_1h_input_tokens"))
    write = write or as_count(
        first(given, "cache_write_tokens", "cache_creation") or usage.get("cache_write_input_tokens")
    )
    return usage_of(
        first(usage, "prompt_tokens", "input_tokens"),
        first(usage, "completion_tokens", "output_tokens"),
        read
        or first(given, "cached_tokens", "cache_read")
        or first(usage, "cached_input_tokens", "cached_tokens", "prompt_cache_hit_tokens"),
        write or hour + as_count(lifetimes.get("ephemeral_5m_input_tokens")),
        hour_write=hour,
        thinking=first(made, "reasoning_tokens", "reasoning") or usage.get("reasoning_output_tokens"),
    )


def _iterated(iterations: list[Record]) -> Usage | None:
    """Anthropic's totals add up the calls that it made for one reply. The last one's prompt is the context."""
    calls = [
        (iteration.get("type") == "message", replace(usage, model=as_name(iteration.get("model"))))
        for iteration in iterations
        if (usage := read_usage(iteration))
    ]
    calls.sort(key=lambda call: call[0])
    return replace(calls[-1][1], side_calls=tuple(usage for _, usage in calls[:-1])) if calls else None
