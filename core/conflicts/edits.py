"""Takes outdated sentences out of a history, or adds a note to it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ctxlab.core.conflicts.cues import SUBJECT_PRONOUN
from ctxlab.core.conflicts.report import Claim, Conflict
from ctxlab.core.model import Media, Message, Part, Provider, Text, Thinking, new_message
from ctxlab.core.placeholders import USER_FIRST
from ctxlab.core.text.clauses import JOINT

NOTE_ID = "conflict-note"
REMOVED = "[An outdated statement was removed.]"
_BARE_MARKER = re.compile(r"\s*(?:(?:[-*+•・>]|#{1,6}|\d+[.)])\s*)*")
_JOINT_BEFORE = re.compile(rf"(?<=[^\s.!?])(?:{JOINT.pattern})\Z", re.IGNORECASE)
_LONGEST_JOINT = 24
_ENDING = re.compile(r"[.!?。]")


def outdated_claims(conflicts: Iterable[Conflict]) -> dict[int, list[Claim]]:
    """The claims that pruning removes, by message index: those that are surely outdated, outside system messages."""
    found: dict[int, list[Claim]] = {}
    for conflict in conflicts:
        claim = conflict.outdated
        if conflict.sure and claim.role != "system" and claim not in found.get(claim.source_turn, ()):
            found.setdefault(claim.source_turn, []).append(claim)
    return found


def unresolved(conflicts: Sequence[Conflict]) -> list[Conflict]:
    """The conflicts of which pruning keeps both sides."""
    gone = {claim for claims in outdated_claims(conflicts).values() for claim in claims}
    return [conflict for conflict in conflicts if gone.isdisjoint((conflict.claim_a, conflict.claim_b))]


def text_without(text: str, claims: Iterable[Claim], offset: int = 0) -> str:
    """The text with only these claims taken out. One that its neighbours lean on leaves a placeholder.

    Args:
        text: A message's text, or a part of it such as one sentence.
        claims: Claims of that message. Those that lie outside `text` are ignored.
        offset: Where `text` starts in the message's text.
    """
    limit = len(text)
    for claim in sorted(set(claims), key=lambda claim: -claim.start):
        start, end = max(claim.start - offset, 0), min(claim.end - offset, limit)
        if start < end:
            if claim.subject and (pronoun := SUBJECT_PRONOUN.match(text, end)):
                verb = " is" if pronoun[1] else " are" if pronoun[2] else ""
                text, limit = text[:start] + claim.subject + verb + text[pronoun.end() :], start
                continue
            text, limit = _cut(text, start, end) if claim.separable else text[:start] + REMOVED + text[end:], start
    return text


def remove_claims(message: Message, claims: Sequence[Claim]) -> Message:
    """The message without these claims. A text part left blank goes too, so the result may have no parts."""
    parts: list[Part] = []
    offset = 0
    for part in message.parts:
        if type(part) is not Text:
            parts.append(part)
            continue
        text = text_without(part.text, claims, offset)
        offset += len(part.text) + 1  # `Message.text` joins the parts with a newline
        if text == part.text:
            parts.append(part)
        elif text.strip():
            parts.append(replace(part, text=text.rstrip()))
    return message if tuple(parts) == message.parts else message.with_parts(parts)


def without_outdated(message: Message, claims: Sequence[Claim], whole: bool) -> Message | None:
    """What is left without these claims or, if `whole`, without all that it says. None if that is nothing to send.

    Tool calls and results always stay, since a provider refuses one without the other.
    """
    if whole:
        rest = message.with_parts(part for part in message.parts if not isinstance(part, Text | Media))
    else:
        rest = remove_claims(message, claims)
    return rest if any(type(part) is not Thinking for part in rest.parts) else None


class PlacedNote(NamedTuple):
    position: int  # the length of the history, where it has no user message
    message: Message
    replaces: bool  # whether `message` stands in for the one at `position`, or goes before it


def placed_note(messages: Sequence[Message | None], note: str, provider: Provider) -> PlacedNote:
    """A system message before the last user message or, where a provider takes none there, a text at its end."""
    inline = provider in USER_FIRST
    roles = ("user", "tool") if provider == "anthropic" else ("user",)  # Anthropic's tool results are user messages
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message is not None and message.role in roles:
            if inline:
                return PlacedNote(index, message.with_parts([*message.parts, Text(note)]), replaces=True)
            return PlacedNote(index, new_message(NOTE_ID, "system", note), replaces=False)
    return PlacedNote(len(messages), new_message(NOTE_ID, "user" if inline else "system", note), replaces=False)


def _cut(text: str, start: int, end: int) -> str:
    """A clause goes with the word that joined it. No earlier span moves, so spans can be cut from last to first."""
    before, after = text[:start], text[end:]
    ending = _ENDING.search(text, max(end - 1, 0), end)
    if joint := _JOINT_BEFORE.search(before, max(start - _LONGEST_JOINT, 0)):
        return before[: joint.start()] + (ending[0] if ending else "") + after  # the sentence keeps its full stop
    if not ending and (joint := JOINT.match(after)):
        after = after[joint.end() :]
        after = after[:1].upper() + after[1:] if text[start].isupper() and after.partition(" ")[0].islower() else after
    after = after.lstrip(" \t\u3000")
    line_start = before.rfind("\n") + 1
    rest_of_line, _, later_lines = after.partition("\n")
    if not rest_of_line.strip() and _BARE_MARKER.fullmatch(before, line_start):
        return before[:line_start] + later_lines
    return before + after
