"""The Vercel AI SDK's `UIMessage`s. One holds all the steps of a reply, and each tool part has its call and its output.

Each step is read as a reply and a message of results. Both keep, as their record, a copy with only that step's parts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from ctxlab.core.model import Message, Part, ToolCall, ToolResult
from ctxlab.core.providers import vercel
from ctxlab.core.providers.authors import require_role, role_and_author
from ctxlab.core.providers.base import ProviderApi, ToolNames, as_record
from ctxlab.core.providers.blocks import call_input, part_text, read_unknown
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_text, has

_OUTPUTS = {"output-available": "output", "output-error": "errorText"}  # the key that holds it, by the part's state
_NOT_SENT = ("step-start", "source-", "data-")  # the SDK shows these and gives them to no model


def claims(record: Any) -> bool:
    parts = [as_dict(part) for part in as_list(as_dict(record).get("parts"))]
    return has(record, "role", "id") and any("type" in part and "content" not in part for part in parts)


def _is_finished_call(part: Record) -> bool:
    return "toolCallId" in part and as_text(part.get("state")) in _OUTPUTS and not part.get("providerExecuted")


def _read_part(part: Record, ref: int) -> Part | None:
    kind = as_text(part.get("type"))
    if _is_finished_call(part):
        name = as_text(part.get("toolName")) or kind.removeprefix("tool-")
        return ToolCall(as_text(part["toolCallId"]), name, as_text(part.get("input")), ref)
    if kind.startswith("tool-"):
        return read_unknown(kind, part, ref)
    return None if kind.startswith(_NOT_SENT) else vercel.read_part(part, ref)


def _read_result(part: Record, ref: int) -> ToolResult:
    key = _OUTPUTS[part["state"]]
    return ToolResult(as_text(part["toolCallId"]), as_text(part.get(key)), key == "errorText", (), ref)


def _steps(parts: list[Record]) -> Iterator[list[Record]]:
    """A step starts at its mark or, where there are no marks, with the first words after a tool."""
    marked = any(part.get("type") == "step-start" for part in parts)
    step: list[Record] = []
    for part in parts:
        starts = part.get("type") in (("step-start",) if marked else ("text", "reasoning"))
        if starts and any(map(_is_finished_call, step)):
            yield step
            step = []
        step.append(part)
    yield step


def read(records: Sequence[Any], start: int = 0) -> list[Message]:
    messages = []
    for index, record in enumerate(records, start):
        data = as_record(record, index)
        recorded = require_role(data.get("role"), f"Message {index}")
        for number, step in enumerate(_steps([as_dict(part) for part in as_list(data.get("parts"))])):
            id, raw = f"{index}.{number}" if number else str(index), [{**data, "parts": step}]
            parts = [part for ref, block in enumerate(step) if (part := _read_part(block, ref))]
            role, author = role_and_author(recorded, parts)
            messages.append(Message(id, role, tuple(parts), author, raw=raw))
            if calls := [block for block in step if _is_finished_call(block)]:
                results = tuple(_read_result(block, ref) for ref, block in enumerate(calls))
                messages.append(Message(f"{id}.results", "tool", results, "tool", raw=[{"outputs": calls}]))
    return messages


def write(message: Message, names: ToolNames) -> list[Any]:
    if message.role == "tool":
        old = {str(block["toolCallId"]): block for block in message.raw[0]["outputs"]} if message.raw else {}
        return [{"outputs": [_output(result, old.get(result.call_id)) for result in message.results]}]
    record: Record = message.raw[0] if message.raw else {"id": message.id, "role": message.role, "parts": []}
    kept = {part.ref: part for part in message.parts}
    parts = []
    for ref, block in enumerate(record["parts"]):
        before, part = _read_part(block, ref), kept.get(ref)
        if before == part:
            parts.append(block)
        elif part is not None:
            parts.append(block | ({"input": call_input(part)} if type(part) is ToolCall else {"text": part_text(part)}))
    parts += [{"type": "text", "text": part_text(part)} for part in message.parts if part.ref is None]
    return [{**record, "parts": parts}]


def _output(result: ToolResult, old: Record | None) -> Record:
    if old and _read_result(old, 0).text == result.text:
        return old
    state = old["state"] if old else "output-available"
    return {"toolCallId": result.call_id, "state": state, _OUTPUTS[state]: result.text}


def gather(records: list[Any]) -> list[Any]:
    """Put each output into its call's part, and each message's steps together again."""
    steps: list[Record] = []
    for record in records:
        if "role" in record:
            steps.append(record)
        elif steps:
            outputs = {str(block["toolCallId"]): block for block in record["outputs"]}
            parts = [_with_output(part, outputs.get(str(part.get("toolCallId", "")))) for part in steps[-1]["parts"]]
            steps[-1] = {**steps[-1], "parts": parts}
    runs = (list(run) for _, run in groupby(steps, lambda step: (step.get("id"), step["role"])))
    return [{**run[0], "parts": [part for step in run for part in step["parts"]]} for run in runs]


def _with_output(part: Record, output: Record | None) -> Record:
    if output is None:
        return part
    key = _OUTPUTS[part["state"]]
    return {**part, key: output[given]} if (given := _OUTPUTS[output["state"]]) in output else part


API = ProviderApi("vercel-ui", claims, read, write, "anthropic", vercel.rules_hint, gather, one_record_each=False)
