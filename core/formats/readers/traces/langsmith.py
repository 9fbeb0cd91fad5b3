"""LangSmith's runs: as its API lists them, with `child_runs`, or as the batches that its SDK sends."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.readers.traces import payloads, spans
from ctxlab.core.model import Session, ToolCall
from ctxlab.core.providers.normalize import function_output
from ctxlab.core.providers.usage import read_usage, with_terms
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, first, has
from ctxlab.core.text.times import as_time

NAME = "langsmith"
_TYPES = ("llm", "tool", "chain", "retriever", "embedding", "prompt", "parser")
_LISTS = ("post", "patch", "runs", "child_runs")


def _runs(record: Any) -> Iterator[Record]:
    record = as_dict(record)
    if "id" in record and ("run_type" in record or "dotted_order" in record):
        yield record
    for key in _LISTS:
        for inner in as_list(record.get(key)):
            yield from _runs(inner)


def recognise(record: Any) -> bool:
    return any("run_type" in run for run in _runs(record))


def _innermost(value: Any) -> Any:
    """LangChain batches its calls, so one prompt or reply comes in a list of lists."""
    return value[0] if isinstance(value, list) and value and isinstance(value[0], list) else value


def _model_call(place: tuple[str, str, str, float | None], run: Record) -> spans.ModelCall:
    inputs, outputs, extra = (as_dict(run.get(key)) for key in ("inputs", "outputs", "extra"))
    settings = as_dict(extra.get("invocation_params")) | inputs
    generation = as_dict(next(iter(as_list(_innermost(outputs.get("generations")))), None))
    returned = first(generation, "message", "text") or (outputs["output"] if outputs.keys() == {"output"} else outputs)
    body = as_dict(as_dict(returned).get("kwargs")) or as_dict(returned)
    usage = (
        read_usage(first(outputs | body, "usage_metadata", "usage"))
        or read_usage(as_dict(outputs.get("llm_output")).get("token_usage"))
        or read_usage(run)
    )
    facts, provider = (
        as_dict(body.get("response_metadata")) or outputs,
        as_dict(extra.get("metadata")).get("ls_provider"),
    )
    usage = with_terms(usage, id=facts.get("id"), tier=facts.get("service_tier"), gateway=provider)
    model = as_name(
        outputs.get("model") or as_dict(extra.get("metadata")).get("ls_model_name") or settings.get("model")
    )
    given = inputs | {"messages": _innermost(inputs["messages"])} if "messages" in inputs else inputs
    prompt, reply = payloads.read_prompt(given, returned), payloads.read_reply(returned)
    return spans.ModelCall(*place, prompt, reply, model, usage, tuple(as_list(settings.get("tools"))))


def _span(run: Record) -> spans.Span:
    id = as_text(run["id"])
    place = (as_text(run.get("trace_id")), id, as_text(run.get("parent_run_id")), as_time(run.get("start_time")))
    kind = as_text(run.get("run_type")).strip().lower()
    if kind == "llm":
        return _model_call(place, run)
    if kind not in _TYPES and has(run.get("outputs"), "choices"):
        raise FormatError(f"Run {id} holds a model's reply, but has the unknown type {kind[:40]!r}.")
    if kind != "tool":
        return spans.Span(*place)
    output = function_output(run.get("outputs")) or run.get("error")
    body = as_dict(as_dict(output).get("kwargs")) or as_dict(output)  # LangChain's tools return a whole message
    call = ToolCall(as_text(body.get("tool_call_id")), as_text(run.get("name")), as_text(run.get("inputs")))
    return spans.ToolRun(*place, call, as_text(body.get("content") if call.id else output))


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    runs: dict[str, Record] = {}
    for record in records:
        for run in _runs(record):  # a patch completes the run that was posted
            runs.setdefault(as_text(run["id"]), {}).update({key: run[key] for key in run if run[key] is not None})
    return spans.sessions(source.each(runs.values(), _span), NAME, source)


FORMAT = Format(NAME, "LangSmith", recognise, read)
