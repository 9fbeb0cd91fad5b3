"""OpenAI's Responses API, whose items Codex logs hold too. One reply is a run of several items."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.model import Media, Message, Part, Role, Text, Thinking, ToolCall, ToolResult
from ctxlab.core.providers.authors import require_role, role_and_author
from ctxlab.core.providers.base import Endpoint, ModelResponse, Prompt, ProviderApi, ToolNames, as_data, as_record
from ctxlab.core.providers.blocks import (
    has_content,
    image_url,
    item_blocks,
    part_text,
    parts_by_record,
    read_content,
    read_result,
    read_unknown,
    result_content,
    result_of,
    source_block,
    write_content,
)
from ctxlab.core.providers.credentials import without_tool_secrets
from ctxlab.core.providers.openai_chat import openai_call, openai_dicts
from ctxlab.core.providers.usage import response_usage
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, as_text, first, sdk_to_dict, try_parse_json

INSTRUCTIONS_ID = "instructions"  # of the system message that is recorded apart from the items
CALLS = {"function_call": "arguments", "custom_tool_call": "input"}  # the key that holds each one's arguments
CLIENT_ITEMS = (
    *("compaction", "compaction_summary", "compaction_trigger", "mcp_approval_response", "configuration_update"),
    *("current_time_reminder", "reasoning_deadline"),
)
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_DELTAS = {"response.function_call_arguments.delta": "arguments", "response.custom_tool_call_input.delta": "input"}
# The tools that an app runs, and whose output we can rewrite in its own schema.
_TOOLS = ("function_call", "custom_tool_call", "computer_call", "shell_call", "local_shell_call", "apply_patch_call")
# A screenshot is required, so a removed one leaves a single grey pixel.
_NO_SCREENSHOT = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
)


def is_item(record: Any) -> bool:
    """Whether it can only be an item of this API, and no chat dict."""
    if not isinstance(record, dict):
        return False
    if not has_content(record):
        kind = record.get("type")  # LangChain's messages have a type too, and content or data
        return kind == "reasoning" or (
            isinstance(kind, str) and record.keys().isdisjoint({"content", "data", "kwargs"})
        )
    kinds = [as_dict(sdk_to_dict(block)).get("type") for block in as_list(record.get("content"))]
    return any(kind in ("input_text", "output_text", "input_image", "input_file") for kind in kinds)


def read_item(item: Record, start: int = 0) -> tuple[Role, list[Part]]:
    kind = as_text(item.get("type")) or ("item_reference" if item.keys() <= {"id", "type"} and item.get("id") else "")
    if has_content(item):
        return require_role(item["role"]), read_content(item.get("content"), start)
    if not kind:
        raise FormatError("An item has neither a role nor a type.")
    if kind == "reasoning":
        blocks = read_content(as_list(item.get("summary")) + as_list(item.get("content")))
        text = "\n\n".join(part.text for part in blocks if type(part) is Text)
        sealed = len(as_text(item.get("encrypted_content")))
        return "assistant", [Thinking(text, bool(sealed or item.get("id")), start, sealed)]
    call_id = as_text(item.get("call_id") or (item.get("id") if kind.removesuffix("_output") in _TOOLS else None))
    # What the provider ran itself, such as a web search or a program, is part of its reply.
    if call_id and item.get("execution") != "server" and kind != "program_output":
        if kind.endswith("_output"):
            return "tool", [_read_output(item, kind, call_id, start)]
        if kind.endswith("_call"):
            arguments = as_text(first(item, "arguments", "input", "action", "actions", "operation"))
            stays_open = bool(item.get("async")) or kind not in _TOOLS  # we could not write a result for it
            return "assistant", [ToolCall(call_id, as_text(item.get("name") or kind), arguments, start, stays_open)]
    role: Role = require_role(item["role"]) if "role" in item else "user" if kind in CLIENT_ITEMS else "assistant"
    return role, [read_unknown(kind, item, start)]


def _read_output(item: Record, kind: str, call_id: str, ref: int) -> ToolResult:
    output = sdk_to_dict(item.get("output"))
    if kind.removesuffix("_output") not in _TOOLS:
        return result_of(call_id, [read_unknown(kind, item, 0)], False, ref)
    if kind == "shell_call_output" and isinstance(output, list):
        texts = [as_text(as_dict(sdk_to_dict(run)).get(key)) for run in output for key in ("stdout", "stderr")]
        output = "\n".join(filter(None, texts))
    elif kind == "computer_call_output":
        output = "" if as_dict(output).get("image_url") == _NO_SCREENSHOT else [output]
    return read_result(call_id, output, item.get("status") == "failed", ref)


def _written_output(item: Record, result: ToolResult) -> Any:
    kind, old = item.get("type"), item.get("output")
    if kind == "computer_call_output":
        return old if result.media else {"type": "computer_screenshot", "image_url": _NO_SCREENSHOT}
    if kind == "shell_call_output" and isinstance(old, list):  # each command keeps its outcome
        return [{**sdk_to_dict(run), "stdout": "" if n else result.text, "stderr": ""} for n, run in enumerate(old)]
    return result_content(old, result, "input_text") if result.media else result.text


def item_message(id: str, item: Record, record: Record, time: float | None, model: str | None) -> Message:
    recorded, parts = read_item(item)
    role, author = role_and_author(recorded, parts)
    author = "client" if item.get("type") in CLIENT_ITEMS else author
    return Message(id, role, tuple(parts), author, time, model if author == "model" else None, raw=[record])


def edited_items(message: Message, items: list[Record]) -> list[list[Record]]:
    """What each of an edited message's items becomes: itself, a changed copy, nothing, or several."""
    sizes = [len(item_blocks(item)) for item in items]
    written, start = [], 0
    own: list[Part]
    for item, size, parts in zip(items, sizes, parts_by_record(message, sizes), strict=True):
        if has_content(item):
            own = [part for part in parts if not isinstance(part, (ToolCall, ToolResult))]
            content = write_content(item.get("content"), own, partial(_new_block, message), start)
            kept = [{**item, "content": content}] if content else []
        else:
            own = [part for part in parts if part.ref == start or _answers_for(part, item)]
            kept = [_patched(item, own[0], start)] if own else []
        added = new_items(message.with_parts(part for part in parts if part not in own))
        written.append(added + kept if message.role == "user" else kept + added)
        start += size
    # A reasoning item needs the item that followed it, and the items after it need it or must go without their ids.
    orphaned = False
    for index, item in enumerate(items):
        if item.get("type") == "reasoning":
            follower = next((i for i in range(index, len(items)) if items[i].get("type") != "reasoning"), None)
            if follower is None or not written[follower]:
                written[index] = [other for other in written[index] if other.get("type") != "reasoning"]
            orphaned = all(other.get("type") != "reasoning" for other in written[index])
        elif orphaned:
            written[index] = [_without_id(other) for other in written[index]]
    return written


def _answers_for(part: Part, item: Record) -> bool:
    """Whether it is a placeholder for this output item, whose schema it must then take."""
    return type(part) is ToolResult and part.ref is None and part.call_id == first(item, "call_id", "id")


def _without_id(item: Record) -> Record:
    if "role" in item or item.get("type") in CALLS:
        return {key: value for key, value in item.items() if key != "id"}
    return item


def _patched(item: Record, part: Part, ref: int) -> Record:
    if read_item(item, ref)[1] == [part]:
        return item
    if type(part) is ToolResult:
        return {**item, "call_id" if "call_id" in item else "id": part.call_id, "output": _written_output(item, part)}
    if type(part) is ToolCall and (key := CALLS.get(as_text(item.get("type")))):
        return {**item, "call_id": part.id, "name": part.name, key: part.arguments}
    if type(part) is ToolCall:  # an action has a schema, so only a shorter one with the same fields can take its place
        key = "operation" if "operation" in item else "action"
        action = as_dict(try_parse_json(part.arguments))
        return {**item, key: action} if action and action.keys() == as_dict(item.get(key)).keys() else item
    if type(part) is Thinking and not part.signed:
        return {**item, "summary": [{"type": "summary_text", "text": part.text}]}
    return item


def _new_block(message: Message, part: Part) -> Record | None:
    if type(part) is Media and message.role == "user" and (url := image_url(source_block(message, part.ref))):
        return {"type": "input_image", "image_url": url}
    text = as_name(part_text(part))
    return {"type": "output_text" if message.role == "assistant" else "input_text", "text": text} if text else None


def new_items(message: Message) -> list[Record]:
    """The items for a message that has none of its own."""
    items: list[Record] = [
        {"type": "function_call_output", "call_id": result.call_id, "output": part_text(result)}
        for result in message.results
    ]
    said = [part for part in message.parts if type(part) is not ToolResult]
    if blocks := [block for part in said if (block := _new_block(message, part))]:
        role = {"tool": "user", "system": "developer"}.get(message.role, message.role)
        items.append({"type": "message", "role": role, "content": blocks})
    return items + [
        {"type": "function_call", "call_id": call.id, **openai_call(call)["function"]} for call in message.calls
    ]


def read(records: Sequence[Any], start: int = 0) -> list[Message]:
    messages: list[Message] = []
    for index, record in enumerate(records, start):
        item = as_record(record, index)
        try:
            message = item_message(str(index), item, record, None, None)
        except FormatError as error:
            raise FormatError(f"Message {index}: {error}") from None
        # A reply that the app wrote back as plain text does not continue the one before.
        is_whole = "role" in item and "type" not in item
        if message.is_reply and not is_whole and messages and (reply := messages[-1]).is_reply:
            more = read_item(item, len(reply.parts))[1]
            messages[-1] = replace(reply, parts=(*reply.parts, *more), raw=[*reply.raw, record])
        else:
            messages.append(message)
    return messages


def write(message: Message, names: ToolNames) -> list[Any]:
    if not message.raw:
        return new_items(message)
    items = [sdk_to_dict(record) for record in message.raw]
    written = zip(message.raw, items, edited_items(message, items), strict=True)
    return [record if new == item else new for record, item, news in written for new in news]


def _read_prompt(request: Record) -> Prompt:
    given = request.get("input") or []
    items = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
    return Prompt(items, request.get("instructions") or None, request.get("tools") or None)


def _to_chat(items: list[Any]) -> list[Record]:
    messages = read([item if type(item) is dict else as_data(item) for item in items])
    return [record for message in messages for record in openai_dicts(message)]


def _read_response(response: Record) -> ModelResponse:
    output = [without_tool_secrets(item) for item in response.get("output", [])]
    replies = [record for record in _to_chat(output) if record["role"] == "assistant"]
    handles = tuple(filter(None, (response.get("id"), as_dict(response.get("conversation")).get("id"))))
    complete = response.get("status", "completed") in ("completed", "incomplete")  # the latter met its token limit
    usage = response_usage(response)
    items = tuple(item for item in output if item.get("type") != "reasoning")  # never recorded
    return ModelResponse(replies[-1] if replies else None, response.get("model"), usage, complete, handles, items)


def _read_stream(events: list[Record]) -> ModelResponse:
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
    return _read_response(response | {"output": response.get("output") or list(items.values())})


API = ProviderApi("responses", is_item, read, write, "responses", one_record_each=False)
ENDPOINT = Endpoint(
    "responses",
    "input",
    _read_prompt,
    _read_response,
    _read_stream,
    lambda event: event.get("type") in _ENDINGS,
    _to_chat,
)
