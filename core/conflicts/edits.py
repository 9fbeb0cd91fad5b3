"""Takes outdated sentences out of a history, or adds a note to it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ctxlab.core.conflicts.report import Claim, Conflict
from ctxlab.core.model import Message, Part, Provider, Text, Thinking, ToolCall, ToolResult, new_message

REMOVED = "[An outdated statement was removed.]"
NOTE_ID = "conflict-note"
_BARE_MARKER = re.compile(r"\s*(?:(?:[-*+•・>]|#{1,6}|\d+[.)])\s*)*")


def outdated_claims(conflicts: Iterable[Conflict]) -> dict[int, list[Claim]]:
    """The claims that pruning removes, by message index. A system message is never among them."""
    found: dict[int, list[Claim]] = {}
    for conflict in conflicts:
        claim = conflict.outdated
        if claim.role != "system" and claim not in found.get(claim.source_turn, ()):
            found.setdefault(claim.source_turn, []).append(claim)
    return found


def remove_claims(message: Message, claims: Iterable[Claim]) -> Message:
    """The message without these claims' sentences. A text part left blank goes too, so the result may have no parts."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted((claim.start, claim.end) for claim in claims if claim.end > claim.start):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    parts: list[Part] = []
    offset = 0
    for part in message.parts:
        if type(part) is not Text:
            parts.append(part)
            continue
        text = part.text
        for start, end in reversed(spans):
            if start < offset + len(part.text) and end > offset:
                text = _cut(text, max(start - offset, 0), end - offset)
        offset += len(part.text) + 1  # `Message.text` joins the parts with a newline
        if text == part.text:
            parts.append(part)
        elif text.strip():
            parts.append(replace(part, text=text.rstrip()))
    return message if tuple(parts) == message.parts else message.with_parts(parts)


def pruned(
    messages: Sequence[Message], conflicts: Iterable[Conflict], provider: Provider, whole: bool
) -> list[Message]:
    """The history without its outdated sentences or, if `whole`, the messages that hold them.

    Tool calls and results always stay, since a provider refuses one without the other.
    """
    outdated = outdated_claims(conflicts)
    kept: list[Message] = []
    for index, message in enumerate(messages):
        if index not in outdated:
            kept.append(message)
            continue
        if whole:
            rest = message.with_parts(p for p in message.parts if type(p) in (ToolCall, ToolResult, Thinking))
        else:
            rest = remove_claims(message, outdated[index])
        if any(type(part) is not Thinking for part in rest.parts):
            kept.append(rest)
        elif provider == "anthropic" and message.role == "user" and all(m.role == "system" for m in kept):
            kept.append(message.with_parts([Text(REMOVED)]))  # Anthropic's first message must be the user's
    return kept


def annotated(messages: Sequence[Message], note: str, provider: Provider) -> list[Message]:
    """The history with a system message before the last user message or, for Anthropic, a text block at its end."""
    kept = list(messages)
    if any(note in message.text for message in kept):
        return kept
    anthropic = provider == "anthropic"
    roles = ("user", "tool") if anthropic else ("user",)  # Anthropic's tool results are user messages
    last = max((index for index, message in enumerate(kept) if message.role in roles), default=None)
    if last is None:
        kept.append(new_message(NOTE_ID, "user" if anthropic else "system", note))
    elif anthropic:
        kept[last] = kept[last].with_parts([*kept[last].parts, Text(note)])
    else:
        kept.insert(last, new_message(NOTE_ID, "system", note))
    return kept


def _cut(text: str, start: int, end: int) -> str:
    """Nothing before `start` moves unless the whole line goes, so spans can be cut from last to first."""
    before, after = text[:start], text[end:].lstrip(" \t\u3000")
    line_start = before.rfind("\n") + 1
    rest_of_line, _, later_lines = after.partition("\n")
    if not rest_of_line.strip() and _BARE_MARKER.fullmatch(before, line_start):
        return before[:line_start] + later_lines
    return before + after
