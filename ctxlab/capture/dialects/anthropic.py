"""Anthropic's Messages API."""

from __future__ import annotations

from typing import Any

from ctxlab.capture.dialects.base import Answer, Arguments, Dialect, Request, given, system_dicts
from ctxlab.core.formats.io.values import Record, parsed
from ctxlab.core.formats.wire.usage import read_usage


def request(arguments: Arguments) -> Request:
    return Request([*system_dicts(given(arguments, "system")), *arguments["messages"]], given(arguments, "tools"))


def answer(response: Record, complete: bool = True) -> Answer:
    blocks = [{k: v for k, v in block.items() if k != "parsed_output"} for block in response.get("content", [])]
    message = {"role": "assistant", "content": blocks} if blocks else None
    return Answer(message, response.get("model"), read_usage(response.get("usage")), complete)


def fold(events: list[Record]) -> Answer:
    response: Record = {}
    blocks: dict[int, Record] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    for event in events:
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
            blocks[index]["input"] = parsed(text)
    complete = any(event["type"] == "message_delta" for event in events)
    return answer(response | {"content": list(blocks.values())}, complete)


def prune(pruner: Any, arguments: Arguments) -> tuple[Arguments, Any]:
    system = given(arguments, "system")
    result = pruner(list(arguments["messages"]), system=system, tools=given(arguments, "tools"), provider="anthropic")
    changed = {"messages": result.messages} | ({"system": result.system} if result.system else {})
    return arguments | changed, result.audit


ANTHROPIC = Dialect(
    "anthropic", request, answer, fold, prune, ends_stream=lambda event: event["type"] == "message_stop"
)
