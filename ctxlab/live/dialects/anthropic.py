"""Anthropic's Messages API."""

from __future__ import annotations

from typing import Any

from ctxlab.core.providers.server_side_history import held_history
from ctxlab.core.providers.usage import read_usage
from ctxlab.core.text.json_values import Record, as_dict, as_text, try_parse_json
from ctxlab.live.dialects.base import Answer, Arguments, Dialect, Prompt, Request, given, system_dicts

_BILLING = "x-anthropic-billing-header:"


def _system(arguments: Arguments) -> Any:
    """Claude Code opens it with a block for billing that differs on every call, and that no model is shown."""
    system = given(arguments, "system")
    if not isinstance(system, list):
        return system
    return [block for block in system if not as_text(as_dict(block).get("text")).startswith(_BILLING)]


def request(arguments: Arguments) -> Request:
    return Request(
        [*system_dicts(_system(arguments)), *arguments["messages"]],
        given(arguments, "tools"),
        held_history(arguments),
    )


def answer(response: Record, complete: bool = True) -> Answer:
    blocks = [{k: v for k, v in block.items() if k != "parsed_output"} for block in response.get("content", [])]
    message = {"role": "assistant", "content": blocks} if blocks else None
    handles = (response["id"],) if response.get("id") else ()  # a thread goes on from it
    return Answer(message, response.get("model"), read_usage(response.get("usage")), complete, handles)


def fold(events: list[Record]) -> Answer:
    response: Record = {}
    blocks: dict[int, Record] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    for event in events:
        if "type" not in event:
            continue
        if event["type"] == "message_start":
            response = event["message"]
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta":
            for name, value in event["delta"].items():
                if name == "citation":
                    blocks[event["index"]].setdefault("citations", []).append(value)
                elif name != "type" and isinstance(value, str):
                    pieces.setdefault((event["index"], name), []).append(value)
        elif event["type"] == "message_delta":
            response["usage"] = response.get("usage", {}) | event.get("usage", {})
    for (index, name), texts in pieces.items():
        if name != "partial_json":
            blocks[index][name] = blocks[index].get(name, "") + "".join(texts)
        elif text := "".join(texts):
            blocks[index]["input"] = try_parse_json(text)
    complete = any(event.get("type") == "message_delta" for event in events)
    return answer(response | {"content": list(blocks.values())}, complete)


def prompt(arguments: Arguments) -> Prompt:
    return Prompt("messages", list(arguments["messages"]), _system(arguments), given(arguments, "tools"))


ANTHROPIC = Dialect(
    "anthropic", request, answer, fold, prompt, ends_stream=lambda event: event.get("type") == "message_stop"
)
