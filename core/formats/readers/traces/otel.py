"""OpenTelemetry spans from OTLP, Jaeger, Tempo or an SDK, in the GenAI, OpenLLMetry, OpenInference or ADK spelling."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.readers.traces import payloads, spans
from ctxlab.core.model import Session, ToolCall, Usage
from ctxlab.core.providers.normalize import function_output
from ctxlab.core.providers.usage import usage_of, with_terms
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, first, has, try_parse_json
from ctxlab.core.text.times import as_time

NAME = "otel"
ENVELOPES = (
    "resourceSpans",
    "resource_spans",
    "batches",
    "data",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "spans",
)
_SPAN_IDS = ("spanId", "spanID", "span_id")


def _spans(value: Any) -> Iterator[Record]:
    for holder in map(as_dict, value if isinstance(value, list) else [value]):
        if first(holder, *_SPAN_IDS) is not None or has(holder.get("context"), "span_id"):
            yield holder
        for key in ENVELOPES:
            if key in holder:
                yield from _spans(holder[key])


def recognise(record: Any) -> bool:
    return any("attributes" in span or "tags" in span for span in _spans(record))


def _attributes(span: Record) -> Record:
    found = first(span, "attributes", "tags")
    if isinstance(found, dict):
        return found
    return _pairs(found)


def _pairs(entries: Any) -> Record:
    return {as_text(entry["key"]): _value(entry.get("value")) for entry in as_list(entries)}


def _value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    if (array := first(value, "arrayValue", "array_value")) is not None:
        return [_value(item) for item in as_list(array.get("values"))]
    if (mapping := first(value, "kvlistValue", "kvlist_value")) is not None:
        return _pairs(mapping.get("values"))
    return next(iter(value.values()), None)


def _listed(attributes: Record, prefix: str) -> list[Record]:
    """The objects that were flattened into PREFIX.0.KEY, PREFIX.1.KEY and so on."""
    found: dict[int, Record] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            index, _, rest = key[len(prefix) + 1 :].partition(".")
            if index.isdecimal():
                for wrapper in ("message.", "message_content.", "tool_call.", "function.", "tool."):
                    rest = rest.removeprefix(wrapper)
                found.setdefault(int(index), {})[rest] = value
    return [found[index] for index in sorted(found)]


def _flattened(attributes: Record, role: str, *prefixes: str) -> list[Record]:
    messages = next(filter(None, (_listed(attributes, prefix) for prefix in prefixes)), [])
    return [
        {
            "role": message.get("role", role),
            "content": _listed(message, "contents") or _content(message.get("content")),
            "tool_calls": _listed(message, "tool_calls"),
            "tool_call_id": message.get("tool_call_id"),
        }
        for message in messages
    ]


def _content(value: Any) -> Any:
    """An attribute is text, even where the content was a list of blocks."""
    blocks = try_parse_json(value)
    return blocks if isinstance(blocks, list) and blocks and all(has(b, "type") for b in blocks) else as_text(value)


def _usage(attributes: Record) -> Usage | None:
    def count(openinference: str, *genai: str) -> Any:
        return first(attributes, f"llm.token_count.{openinference}", *(f"gen_ai.usage.{name}" for name in genai))

    usage = usage_of(
        count("prompt", "input_tokens", "prompt_tokens"),
        count("completion", "output_tokens", "completion_tokens"),
        count("prompt_details.cache_read", "cache_read_input_tokens", "cache_read.input_tokens"),
        count(
            "prompt_details.cache_write",
            "cache_creation_input_tokens",
            "cache_creation.input_tokens",
            "cache_write.input_tokens",
        ),
        thinking=count("completion_details.reasoning", "reasoning.output_tokens", "reasoning_tokens"),
    )
    return with_terms(
        usage,
        id=attributes.get("gen_ai.response.id"),
        tier=first(attributes, "openai.response.service_tier", "gen_ai.openai.response.service_tier"),
        gateway=first(attributes, "gen_ai.provider.name", "gen_ai.system", "llm.provider"),
    )


def _tools(attributes: Record) -> tuple[Any, ...]:
    tools = [try_parse_json(tool.get("json_schema")) for tool in _listed(attributes, "llm.tools")]
    tools += [
        {**f, "parameters": try_parse_json(f.get("parameters"))} for f in _listed(attributes, "llm.request.functions")
    ]
    return tuple(tools or as_list(try_parse_json(attributes.get("gen_ai.tool.definitions"))))


def _place(span: Record) -> tuple[str, str, str, float | None]:
    ids = as_dict(span.get("context")) | span
    above = as_dict(span.get("parent")) or as_dict(next(iter(as_list(span.get("references"))), None))
    parent = first(span, "parentSpanId", "parent_span_id", "parent_id") or first(above, *_SPAN_IDS)
    time = as_time(first(span, "startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time"))
    return as_text(first(ids, "traceId", "traceID", "trace_id")), as_text(first(ids, *_SPAN_IDS)), as_text(parent), time


def _span(span: Record) -> spans.Span:
    found = _attributes(span)
    operation = first(found, "gen_ai.operation.name", "openinference.span.kind")
    if operation in ("execute_tool", "TOOL"):
        name = first(found, "gen_ai.tool.name", "tool.name")
        given = first(
            found, "gen_ai.tool.call.arguments", "gen_ai.tool.args", "gcp.vertex.agent.tool_call_args", "input.value"
        )
        output = first(
            found, "gen_ai.tool.call.result", "gen_ai.output", "gcp.vertex.agent.tool_response", "output.value"
        )
        call = ToolCall(as_text(found.get("gen_ai.tool.call.id")), as_text(name), as_text(given))
        return spans.ToolRun(*_place(span), call, payloads.read_output(function_output(output)))
    prompt = payloads.read_prompt(
        _flattened(found, "user", "llm.input_messages", "gen_ai.prompt")
        or first(found, "gen_ai.input.messages", "gcp.vertex.agent.llm_request", "gen_ai.prompt", "ai.prompt.messages")
    )
    reply = payloads.read_reply(
        _flattened(found, "assistant", "llm.output_messages", "gen_ai.completion")
        or first(
            found,
            "gen_ai.output.messages",
            "gcp.vertex.agent.llm_response",
            "gen_ai.output",
            "gen_ai.completion",
            "ai.response.text",
        )
    )
    if not (prompt or reply):
        return spans.Span(*_place(span))
    if prompt and prompt[0].role != "system" and (system := try_parse_json(found.get("gen_ai.system_instructions"))):
        prompt = payloads.read_prompt([{"role": "system", "content": system}]) + prompt
    model = as_name(first(found, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model"))
    return spans.ModelCall(*_place(span), prompt, reply, model, _usage(found), _tools(found))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    return spans.sessions(source.each((span for record in records for span in _spans(record)), _span), NAME, source)


FORMAT = Format(NAME, "OpenTelemetry spans", recognise, read)
