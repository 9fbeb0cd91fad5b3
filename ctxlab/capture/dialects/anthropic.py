"""Anthropic's Messages API."""

from __future__ import annotations

from ctxlab.capture.dialects.base import Answer, Arguments, Dialect, Prompt, Request, given, system_dicts
from ctxlab.core.formats.io.values import Record, parsed
from ctxlab.core.formats.wire.held import held_history
from ctxlab.core.formats.wire.usage import read_usage


def request(arguments: Arguments) -> Request:
    return Request(
        [*system_dicts(given(arguments, "system")), *arguments["messages"]],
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


def prompt(arguments: Arguments) -> Prompt:
    return Prompt("messages", list(arguments["messages"]), given(arguments, "system"), given(arguments, "tools"))


ANTHROPIC = Dialect(
    "anthropic", request, answer, fold, prompt, ends_stream=lambda event: event["type"] == "message_stop"
)
