"""Tool rounds as providers want them, for a session that is leaving its own format."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from ctxlab.core.formats.wire.convert import legal_name, words
from ctxlab.core.model import Message, Part, Text, ToolCall, ToolResult
from ctxlab.core.placeholders import MISSING_RESULT

MAX_CALL_ID = 40  # OpenAI's limit


def paired(messages: Iterable[Message], *, unique: bool) -> list[Message]:
    """The messages with each call's result straight after its reply, under an id that providers accept.

    A call that was never answered gets a placeholder, unless the session ends on it, and a result without a call
    becomes text. With `unique`, no id is used twice.
    """
    groups: list[list[Message]] = []  # a message, then the results that answer it
    waiting: dict[str, list[tuple[int, str]]] = {}  # by recorded id: the group and new id of each open call
    used: set[str] = set()
    for message in messages:
        if not unique:
            used.clear()
        rest: list[Part] = []
        for part in message.parts:
            if type(part) is ToolCall:
                if message.role != "assistant":
                    rest.append(Text(f"{part.name} {part.arguments}"))
                    continue
                rest.append(replace(part, id=(new := _free_id(part.id, used))))
                calls = waiting.setdefault(part.id, [])
                # The nearest reply is answered first, and within a reply the first call.
                calls.insert(sum(group < len(groups) for group, _ in calls), (len(groups), new))
            elif type(part) is not ToolResult:
                rest.append(part)
            elif waiting.get(part.call_id):
                group, new = waiting[part.call_id].pop()
                groups[group].append(_holding(message, [replace(part, call_id=new)]))
            else:
                rest.append(Text(f"[Tool result]\n{words(part)}"))
        if rest:
            groups.append([_holding(message, rest)])
    for group, new in sorted(call for calls in waiting.values() for call in calls):
        if group < len(groups) - 1 or len(groups[group]) > 1:
            groups[group].append(
                Message(f"{new}:result", "tool", (ToolResult(new, MISSING_RESULT),), "client", edited=True)
            )
    return [message for group in groups for message in group]


def _free_id(recorded: str, used: set[str]) -> str:
    new = legal_name(recorded)[:MAX_CALL_ID]
    count = len(used)
    while new in used:
        count += 1
        new = f"{new[: MAX_CALL_ID - 8]}_{count}"
    used.add(new)
    return new


def _holding(message: Message, parts: list[Part]) -> Message:
    if tuple(parts) == message.parts:
        return message
    if type(parts[0]) is ToolResult:
        return replace(message.with_parts(parts), role="tool")
    return replace(message.with_parts(parts), role="user" if message.role == "tool" else message.role)
