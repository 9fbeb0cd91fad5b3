"""Takes outdated sentences out of a message."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from ctxlab.core.conflicts.report import Claim, Conflict
from ctxlab.core.model import Message, Part, Text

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


def _cut(text: str, start: int, end: int) -> str:
    """Nothing before `start` moves unless the whole line goes, so spans can be cut from last to first."""
    before, after = text[:start], text[end:].lstrip(" \t\u3000")
    line_start = before.rfind("\n") + 1
    rest_of_line, _, later_lines = after.partition("\n")
    if not rest_of_line.strip() and _BARE_MARKER.fullmatch(before, line_start):
        return before[:line_start] + later_lines
    return before + after
