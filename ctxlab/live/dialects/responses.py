"""OpenAI's Responses API."""

from __future__ import annotations

from typing import Any

from ctxlab.core.providers import responses
from ctxlab.core.providers.openai_chat import openai_dicts
from ctxlab.core.providers.server_side_history import held_history
from ctxlab.core.providers.usage import read_usage
from ctxlab.core.text.json_values import Record, as_dict
from ctxlab.live.dialects.base import (
    Answer,
    Arguments,
    Dialect,
    Prompt,
    Request,
    as_data,
    given,
    system_dicts,
)

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_DELTAS = {"response.function_call_arguments.delta": "arguments", "response.custom_tool_call_input.delta": "input"}


def _items(arguments: Arguments) -> list[Any]:
    sent = given(arguments, "input") or []
    return [{"role": "user", "content": sent}] if isinstance(sent, str) else list(sent)


def _dicts(items: list[Any]) -> list[Record]:
    return [record for message in responses.read(items) for record in openai_dicts(message)]


def request(arguments: Arguments) -> Request:
    messages = [
        *system_dicts(given(arguments, "instructions")),
        *_dicts([item if type(item) is dict else as_data(item) for item in _items(arguments)]),
    ]
    return Request(messages, given(arguments, "tools"), held_history(arguments))


def answer(response: Record) -> Answer:
    replies = [record for record in _dicts(response.get("output", [])) if record["role"] == "assistant"]
    handles = tuple(filter(None, (response.get("id"), as_dict(response.get("conversation")).get("id"))))
    complete = response.get("status", "completed") in ("completed", "incomplete")  # the latter met its token limit
    usage = read_usage(response.get("usage"))
    items = tuple(item for item in response.get("output", []) if item.get("type") != "reasoning")  # never recorded
    return Answer(replies[-1] if replies else None, response.get("model"), usage, complete, handles, items)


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


def prompt(arguments: Arguments) -> Prompt:
    return Prompt("input", _items(arguments), given(arguments, "instructions"), given(arguments, "tools"))


RESPONSES = Dialect("responses", request, answer, fold, prompt, ends_stream=lambda event: event.get("type") in _ENDINGS)
