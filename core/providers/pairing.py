"""Tool rounds as providers want them, for a session that is leaving its own format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import itemgetter

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, Text, ToolCall, ToolResult
from ctxlab.core.placeholders import MISSING_RESULT
from ctxlab.core.providers.blocks import legal_name, part_text
from ctxlab.core.rounds import Rounds, take_result

MAX_CALL_ID = 40  # OpenAI's limit


def paired(messages: Iterable[Message], *, unique: bool) -> list[Message]:
    """The messages with each call's result straight after its reply, under an id that providers accept.

    A call that was never answered gets a placeholder, unless the session ends on it, and a result without a call
    becomes text. With `unique`, no id is used twice.
    """
    messages = [_calls_as_text(message) if message.role != "assistant" else message for message in messages]
    rounds = Rounds(messages)
    unclaimed = [message.results for message in messages]  # the calls take theirs out, and the rest have no call
    used: set[str] = set()
    written: list[Message] = []
    for index, message in enumerate(messages):
        if not unique:
            used.clear()
        new_ids, answers = [], []
        for call, link in rounds.linked(index, message.calls):
            new_ids.append(new_id := _free_id(call.id, used))
            if link and (result := take_result(unclaimed[link.result], call.id)):
                answers.append((link.result, _holding(messages[link.result], [replace(result, call_id=new_id)])))
            elif index < len(messages) - 1:
                missing = ToolResult(new_id, MISSING_RESULT)
                answers.append((len(messages), Message(f"{new_id}:result", "tool", (missing,), "client", edited=True)))
        if own := list(_own_parts(message, iter(new_ids), unclaimed[index])):
            written.append(_holding(message, own))
        written += [answer for _, answer in sorted(answers, key=itemgetter(0))]  # in the order that they came
    return written


def _calls_as_text(message: Message) -> Message:
    """Only a reply can call a tool."""
    if not message.calls:
        return message
    return message.with_parts(Text(f"{p.name} {p.arguments}") if type(p) is ToolCall else p for p in message.parts)


def _own_parts(message: Message, call_ids: Iterator[str], orphans: list[ToolResult]) -> Iterator[Part]:
    for part in message.parts:
        if type(part) is ToolCall:
            yield replace(part, id=next(call_ids))
        elif type(part) is not ToolResult:
            yield part
        elif any(part is orphan for orphan in orphans):
            yield Text(f"[Tool result]\n{part_text(part)}")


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
