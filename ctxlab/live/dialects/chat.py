"""OpenAI's Chat Completions API. Of several choices, the first is recorded."""

from __future__ import annotations

from typing import Any

from ctxlab.core.providers.usage import read_usage
from ctxlab.core.text.json_values import Record
from ctxlab.live.dialects.base import Answer, Arguments, Dialect, Prompt, Request, given

_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning")


def request(arguments: Arguments) -> Request:
    return Request(list(arguments["messages"]), given(arguments, "tools"))


def answer(response: Record, complete: bool = True) -> Answer:
    sent = (response.get("choices") or [{}])[0].get("message", {})
    message = {name: sent[name] for name in (*_TEXT_FIELDS, "tool_calls", "function_call") if sent.get(name)}
    for call in message.get("tool_calls", []):
        call.get("function", {}).pop("parsed_arguments", None)
    reply = {"role": "assistant", "content": None, **message} if message else None
    return Answer(reply, response.get("model"), read_usage(response.get("usage")), complete)


def fold(events: list[Record]) -> Answer:
    response: Record = {}
    choices = []
    for event in events:
        response |= {name: event[name] for name in ("model", "usage") if event.get(name)}
        choices += [choice for choice in event.get("choices", []) if not choice.get("index")]
    deltas = [choice.get("delta", {}) for choice in choices]
    message: Record = {name: "".join(delta.get(name, "") for delta in deltas) for name in _TEXT_FIELDS}
    calls: dict[Any, Record] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls", [])):
        empty = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
        call = calls.setdefault(piece.get("index", piece.get("id")), empty)
        call["id"] = piece.get("id") or call["id"]
        for name in ("name", "arguments"):
            call["function"][name] += piece.get("function", {}).get(name, "")
    response["choices"] = [{"message": message | {"tool_calls": list(calls.values())}}]
    return answer(response, any(choice.get("finish_reason") for choice in choices))


def prompt(arguments: Arguments) -> Prompt:
    return Prompt("messages", list(arguments["messages"]), None, given(arguments, "tools"))


CHAT = Dialect("openai", request, answer, fold, prompt)
