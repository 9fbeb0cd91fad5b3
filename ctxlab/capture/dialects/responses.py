"""OpenAI's Responses API."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from ctxlab.capture.dialects.base import (
    Answer,
    Arguments,
    Dialect,
    Request,
    as_data,
    given,
    system_dicts,
    with_system,
    without_system,
)
from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.io.values import Record, as_dict
from ctxlab.core.formats.readers import openai_responses
from ctxlab.core.formats.wire.openai_chat import openai_dicts
from ctxlab.core.formats.wire.usage import read_usage
from ctxlab.core.model import Message, Session

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_DELTAS = {"response.function_call_arguments.delta": "arguments", "response.custom_tool_call_input.delta": "input"}


def _items(arguments: Arguments) -> list[Any]:
    sent = given(arguments, "input") or []
    return [{"role": "user", "content": sent}] if isinstance(sent, str) else list(sent)


def _session(items: list[Record]) -> Session:
    source = Source("the request")
    messages: tuple[Message, ...] = ()
    if items:
        (session,) = openai_responses.read(items, source)
        messages = session.messages
    if source.report.skipped:
        raise FormatError(source.report.skipped[0].reason)
    return Session("request", messages, openai_responses.NAME, "responses")


def _dicts(items: list[Record]) -> list[Record]:
    return [record for message in _session(items).messages for record in openai_dicts(message)]


def _held_history(arguments: Arguments) -> Any:
    conversation = given(arguments, "conversation")
    return given(arguments, "previous_response_id") or as_dict(conversation).get("id") or conversation


def request(arguments: Arguments) -> Request:
    messages = [*system_dicts(given(arguments, "instructions")), *_dicts(as_data(_items(arguments)))]
    return Request(messages, given(arguments, "tools"), _held_history(arguments))


def answer(response: Record) -> Answer:
    replies = [record for record in _dicts(response.get("output", [])) if record["role"] == "assistant"]
    handles = tuple(filter(None, (response.get("id"), as_dict(response.get("conversation")).get("id"))))
    complete = response.get("status", "completed") in ("completed", "incomplete")  # the latter met its token limit
    usage = read_usage(response.get("usage"))
    return Answer(replies[-1] if replies else None, response.get("model"), usage, complete, handles)


def fold(events: list[Record]) -> Answer:
    response: Record = {"status": "in_progress"}
    items: dict[int, Record] = {}
    for event in events:
        response = event.get("response", response)
        if "item" in event:
            items[event["output_index"]] = event["item"]
        elif (item := items.get(event.get("output_index", -1))) is None:
            continue
        elif event["type"] == "response.output_text.delta":
            item["content"] = item.get("content") or [{"type": "output_text", "text": ""}]
            item["content"][-1]["text"] += event["delta"]
        elif name := _DELTAS.get(event["type"]):
            item[name] = item.get(name, "") + event["delta"]
    return answer(response | {"output": response.get("output") or list(items.values())})


def prune(pruner: Any, arguments: Arguments) -> tuple[Arguments, Any]:
    if _held_history(arguments):
        raise SpecError("with previous_response_id or conversation, OpenAI holds the history. Send it in `input`.")
    sent = _items(arguments)
    items = as_data(sent)
    session = with_system(_session(items), given(arguments, "instructions"))
    result = pruner(session, tools=given(arguments, "tools"))
    if result.audit.edits:
        own = {id(item): original for item, original in zip(items, sent, strict=True)}
        kept = openai_responses.write(replace(session, messages=without_system(result.messages)))
        arguments = arguments | {"input": [own.get(id(item), item) for item in kept]}
    return arguments, result.audit


RESPONSES = Dialect("responses", request, answer, fold, prune, ends_stream=lambda event: event["type"] in _ENDINGS)
