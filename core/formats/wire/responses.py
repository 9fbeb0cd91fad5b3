"""The items of OpenAI's Responses API, which Codex logs hold too. One reply is a run of several."""

from __future__ import annotations

from functools import partial

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.values import Record, as_list, as_name, as_text, first
from ctxlab.core.formats.wire.authors import attribute, require_role
from ctxlab.core.formats.wire.blocks import (
    item_blocks,
    read_content,
    read_result,
    result_content,
    share_out,
    source_block,
    write_content,
)
from ctxlab.core.formats.wire.convert import image_url, words
from ctxlab.core.formats.wire.openai_chat import openai_call
from ctxlab.core.model import Media, Message, Part, Role, Text, Thinking, ToolCall, ToolResult, Unknown

INSTRUCTIONS_ID = "instructions"  # of the system message that is recorded apart from the items
CALLS = {"function_call": "arguments", "custom_tool_call": "input"}  # the key that holds each one's arguments
CLIENT_ITEMS = ("compaction", "compaction_summary", "item_reference", "mcp_approval_response")


def read_item(item: Record, start: int = 0) -> tuple[Role, list[Part]]:
    kind = as_text(item.get("type"))
    if "role" in item:
        return require_role(item["role"]), read_content(item.get("content"), start)
    if kind == "reasoning":
        blocks = read_content(as_list(item.get("summary")) + as_list(item.get("content")))
        text = "\n\n".join(part.text for part in blocks if type(part) is Text)
        sealed = len(as_text(item.get("encrypted_content")))
        return "assistant", [Thinking(text, bool(sealed or item.get("id")), start, sealed)]
    if kind.endswith("_output"):
        return "tool", [read_result(first(item, "call_id", "id"), first(item, "output", "tools"), False, start)]
    if kind in CALLS or (kind.endswith("_call") and item.get("call_id")):
        name, arguments = as_text(item.get("name") or kind), first(item, "arguments", "input", "action", "operation")
        return "assistant", [ToolCall(as_text(first(item, "call_id", "id")), name, as_text(arguments), start)]
    if not kind:
        raise FormatError("An item has neither a role nor a type.")
    # A tool that the provider ran, such as a web search, has no output item to pair with.
    shown = as_text(first(item, "output", "action", "queries", "code"))
    return "user" if kind in CLIENT_ITEMS else "assistant", [Unknown(kind, shown, start)]


def item_message(id: str, item: Record, record: Record, time: float | None, model: str | None) -> Message:
    recorded, parts = read_item(item)
    role, author = attribute(recorded, parts)
    author = "client" if item.get("type") in CLIENT_ITEMS else author
    return Message(id, role, tuple(parts), author, time, model if author == "model" else None, raw=[record])


def edited_items(message: Message, items: list[Record]) -> list[list[Record]]:
    """What each of an edited message's items becomes: itself, a changed copy, nothing, or several."""
    sizes = [len(item_blocks(item)) for item in items]
    written, start = [], 0
    own: list[Part]
    for item, size, parts in zip(items, sizes, share_out(message, sizes), strict=True):
        if "role" in item:
            own = [part for part in parts if not isinstance(part, (ToolCall, ToolResult))]
            content = write_content(item.get("content"), own, partial(_new_block, message), start)
            kept = [{**item, "content": content}] if content else []
        else:
            own = [part for part in parts if part.ref == start]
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


def _without_id(item: Record) -> Record:
    if "role" in item or item.get("type") in CALLS:
        return {key: value for key, value in item.items() if key != "id"}
    return item


def _patched(item: Record, part: Part, ref: int) -> Record:
    if read_item(item, ref)[1] == [part]:
        return item
    if type(part) is ToolResult:
        return {**item, "call_id": part.call_id, "output": result_content(item.get("output"), part, "input_text")}
    if type(part) is ToolCall and (key := CALLS.get(as_text(item.get("type")))):
        return {**item, "call_id": part.id, "name": part.name, key: part.arguments}
    if type(part) is Thinking and not part.signed:
        return {**item, "summary": [{"type": "summary_text", "text": part.text}]}
    return item


def _new_block(message: Message, part: Part) -> Record | None:
    if type(part) is Media and message.role == "user" and (url := image_url(source_block(message, part.ref))):
        return {"type": "input_image", "image_url": url}
    text = as_name(words(part))
    return {"type": "output_text" if message.role == "assistant" else "input_text", "text": text} if text else None


def new_items(message: Message) -> list[Record]:
    """The items for a message that has none of its own."""
    items: list[Record] = [
        {"type": "function_call_output", "call_id": result.call_id, "output": words(result)}
        for result in message.results
    ]
    said = [part for part in message.parts if type(part) is not ToolResult]
    if blocks := [block for part in said if (block := _new_block(message, part))]:
        role = {"tool": "user", "system": "developer"}.get(message.role, message.role)
        items.append({"type": "message", "role": role, "content": blocks})
    return items + [
        {"type": "function_call", "call_id": call.id, **openai_call(call)["function"]} for call in message.calls
    ]
