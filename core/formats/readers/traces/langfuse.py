"""Langfuse traces, as its trace page downloads them or its API lists them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.readers.traces import payloads, spans
from ctxlab.core.model import Session, ToolCall, Usage
from ctxlab.core.providers.usage import usage_of, with_terms
from ctxlab.core.text.json_values import (
    Record,
    as_count,
    as_dict,
    as_list,
    as_name,
    as_text,
    first,
    has,
    try_parse_json,
)
from ctxlab.core.text.times import as_time

NAME = "langfuse"
TYPES = ("GENERATION", "TOOL", "SPAN", "EVENT", "AGENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")


def _is_observation(record: Any) -> bool:
    return has(record, "traceId", "type", "startTime")


def _observations(record: Any) -> list[Any]:
    holder = as_dict(record)
    listed = holder.get("observations") or as_dict(holder.get("trace")).get("observations") or holder.get("data")
    return [record] if _is_observation(record) else as_list(listed)


def recognise(record: Any) -> bool:
    return has(record, "trace", "observations") or any(map(_is_observation, _observations(record)[:3]))


def _usage(observation: Record) -> Usage | None:
    """Langfuse's counts exclude one another, so the prompt is the sum of those that name input."""
    details = as_dict(observation.get("usageDetails")) or as_dict(observation.get("usage"))

    def total(*words: str) -> int:
        return sum(as_count(count) for key, count in details.items() if any(word in key for word in words))

    prompt, output, hour = total("input"), total("output"), total("_1h")
    if as_count(details.get("total")) == prompt + output + total("prompt_details"):  # else the input includes those
        prompt += total("prompt_details")
    read, written = total("cached", "cache_read"), total("cache_creation", "cache_write")
    usage = usage_of(prompt, output, read, written, hour_write=hour, thinking=total("reasoning"))
    tier = as_dict(try_parse_json(observation.get("modelParameters"))).get("service_tier")
    return with_terms(usage, tier=tier, agent_usd=as_dict(observation.get("costDetails")).get("total"))


def _span(observation: Record) -> spans.Span:
    trace, id, parent = (as_text(observation.get(key)) for key in ("traceId", "id", "parentObservationId"))
    place = (trace, id, parent, as_time(observation.get("startTime")))
    given, returned = observation.get("input"), observation.get("output")
    kind = as_text(observation.get("type")).strip().upper()
    if kind not in TYPES and (observation.get("model") or observation.get("usageDetails")):
        raise FormatError(f"Observation {id} names a model or its usage, but has the unknown type {kind[:40]!r}.")
    if kind == "GENERATION":
        model = as_name(first(observation, "model", "providedModelName"))
        tools = tuple(
            as_list(as_dict(try_parse_json(given)).get("tools") or as_dict(try_parse_json(returned)).get("tools"))
        )
        prompt, reply = payloads.read_prompt(given, returned), payloads.read_reply(returned)
        return spans.ModelCall(*place, prompt, reply, model, _usage(observation), tools)
    if kind == "TOOL":
        facts = as_dict(as_dict(try_parse_json(observation.get("metadata"))).get("attributes"))
        name = as_text(facts.get("ai.toolCall.name") or observation.get("name"))
        return spans.ToolRun(
            *place, ToolCall(as_text(facts.get("ai.toolCall.id")), name, as_text(given)), payloads.read_output(returned)
        )
    return spans.Span(*place)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    return spans.sessions(
        source.each((one for record in records for one in _observations(record)), _span), NAME, source
    )


FORMAT = Format(NAME, "Langfuse", recognise, read)
