"""The one step that makes a planned context valid for its provider.

It works message by message, so that a turn costs only what changed. Each recorded message has a *slot*: what is
sent in its place, which may be nothing, or the message with others before or after it.
"""

from __future__ import annotations

from ctxlab.core.model import Message, Part, Text, Thinking, ToolResult, new_message
from ctxlab.core.placeholders import BRIDGE, MISSING_RESULT, REMOVED_RESULT, USER_FIRST
from ctxlab.core.pruning.plan import Edit, History


def mend(history: History, index: int, strip_thinking: bool) -> tuple[list[Message], list[Edit]]:
    """The slot of message `index`, and the edits that repair made to it."""
    recording = history.recording
    planned = history.messages[index]
    has_results = index in recording.rounds.origins
    if planned is None and not has_results:
        return [], []
    before = () if planned is None else planned.parts
    reasons: list[str] = []
    paired = _pair_results(history, index, before, reasons) if has_results else before
    parts = _sendable(history, recording.messages[index], paired, strip_thinking, reasons)

    edits: list[Edit] = []
    if parts is None:
        if planned is not None:
            edits.append(Edit("drop", index, "; ".join(reasons), "repair"))
        return [], edits
    message = planned
    if message is None or reasons:
        message = (planned or recording.messages[index]).with_parts(parts)
        edits.append(Edit("replace", index, "; ".join(reasons), "repair", message))
    slot = [message]
    if recording.rounds.loose.get(index) and _home_of_loose(history, index) is None:
        loose = _loose_results(history, index)
        together = recording.provider in USER_FIRST
        for number, group in enumerate([loose] if together and loose else [[result] for result in loose]):
            added = Message(f"{message.id}+result{number}", "tool", tuple(group), "tool", edited=True)
            slot.append(added)
            edits.append(Edit("insert", index, "a call needs its result straight after it", "repair", added))
    return slot, edits


def bridge(history: History, index: int, previous: Message | None, first: Message, gap: bool) -> Edit | None:
    """A short user message, where `first` may not follow `previous`. `gap` says that something was cut between them."""
    provider = history.provider
    if provider not in USER_FIRST or first.role != "assistant":
        return None
    if previous is None:
        reason = "the first message must be the user's"
    elif previous.role != "assistant":
        return None
    elif provider == "gemini" and first.calls:
        reason = "a call must follow a user message or a result"
    elif provider == "anthropic" and gap and type(first.parts[0]) is Thinking:
        reason = "two replies in a row would merge, and thinking must come first in a reply"
    else:
        return None
    return Edit("insert", index, reason, "repair", new_message(f"{first.id}+bridge", "user", BRIDGE))


def _pair_results(history: History, index: int, parts: tuple[Part, ...], reasons: list[str]) -> tuple[Part, ...]:
    """Give a message exactly the results that the calls before it await, ahead of its other parts."""
    offered = [part for part in parts if type(part) is ToolResult]
    results: list[Part] = []
    for link in history.recording.rounds.origins[index]:
        caller = history.messages[link.call]
        if not link.in_place or caller is None or all(call.id != link.call_id for call in caller.calls):
            continue
        result = _take(offered, link.call_id)
        if result is None:
            result = ToolResult(link.call_id, REMOVED_RESULT)
            _note(reasons, "its call is still there and needs a result")
        results.append(result)
    if offered:
        _note(reasons, "a result must come straight after its call, which is not there")
    start = history.recording.rounds.starts[index]
    if start != index and _home_of_loose(history, start) == index and (loose := _loose_results(history, start)):
        results += loose
        _note(reasons, "every call needs its result in the next message")
    paired = (*results, *(part for part in parts if type(part) is not ToolResult))
    if not reasons and paired != parts and parts:
        reasons.append("results must come before text")
    return paired


def _home_of_loose(history: History, call: int) -> int | None:
    """The message that must take in a round's missing and late results, for providers that want all in one."""
    rounds = history.recording.rounds
    if history.provider not in USER_FIRST or not rounds.loose.get(call):
        return None
    return next((link.result for link in rounds.answers[call] if link.in_place), None)


def _loose_results(history: History, call: int) -> list[ToolResult]:
    """A result for each of a message's calls that has none in place: the late one, or a placeholder."""
    caller = history.messages[call]
    links = list(history.recording.rounds.answers[call])
    results = []
    for tool_call in caller.calls if caller else ():
        link = next((link for link in links if link.call_id == tool_call.id), None)
        if link is None:
            results.append(ToolResult(tool_call.id, MISSING_RESULT))
            continue
        links.remove(link)
        if not link.in_place:
            holder = history.messages[link.result]
            late = _take(holder.results if holder else [], tool_call.id)
            results.append(
                ToolResult(tool_call.id, late.text if late else REMOVED_RESULT, bool(late and late.is_error))
            )
    return results


def _sendable(
    history: History, recorded: Message, parts: tuple[Part, ...], strip_thinking: bool, reasons: list[str]
) -> tuple[Part, ...] | None:
    """The parts that the provider accepts, or None if the message must go."""
    strict = history.provider in USER_FIRST
    kept: list[Part] = []
    has_content = False
    for part in parts:
        if type(part) is Thinking:
            if part.signed and strip_thinking:
                _note(reasons, "its thinking was signed for messages that have been edited since")
                continue
            if not part.signed and history.provider == "anthropic":
                _note(reasons, "thinking without a signature is refused")
                continue
        elif type(part) is not Text or (part.text and not part.text.isspace()):
            has_content = True
        elif strict:
            _note(reasons, "an empty text block is refused")
            continue
        kept.append(part)
    if has_content or (not strict and kept and recorded.role in ("user", "system")):
        return tuple(kept)
    if not reasons:
        reasons.append(
            "thinking cannot stand alone in a message" if kept and type(kept[0]) is Thinking else "it is empty"
        )
    return None


def _take(results: list[ToolResult], call_id: str) -> ToolResult | None:
    for position, result in enumerate(results):
        if result.call_id == call_id:
            return results.pop(position)
    return None


def _note(reasons: list[str], reason: str) -> None:
    if reason not in reasons:
        reasons.append(reason)
