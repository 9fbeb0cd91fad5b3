"""Splits a sentence into clauses, since people put several facts and a question into one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxlab.core.text.english import any_of, words_of
from ctxlab.core.text.grammar import opening_clause

Span = tuple[int, int]

ASKS = r"(?:is|are|was|were|do|does|did|can|could|would|will|should|shall|may|have|has)(?:n't)?"
_ASKED = r"(?:i|we|you|it|he|she|they|there|that|this|the|my|our|your)"
WH = r"(?:what|which|who|how|why|where|when)"

# Chat often leaves the question mark out. "Do the ..." and "Have the ..." are commands.
QUESTION_OPENING = any_of(
    rf"(?!(?:do|have)(?:n't)? (?:it|that|this|the|my|our|your)\b){ASKS} {_ASKED}\b",
    rf"(?:what|which|how) (?:\w+ ){{1,2}}{ASKS} {_ASKED}\b",
    rf"(?!(?-i:which|who)\b){WH}(?:'?s\b| {ASKS}\b| (?:about|if|much|many|long|often|time|kind|else)\b)",
)
RELATIVE = re.compile(r"(?:which|who)\b")
_CONJUNCTION = r"(?:and|but|so|yet|plus|(?:al)?though|because|(?:especially )?since|considering(?: that)?|given that)"
JOINT = re.compile(rf"(?:(?: ?[,;]| [-–—]) |—)(?:{_CONJUNCTION} )?| {_CONJUNCTION} ", re.IGNORECASE)
_NEW_SUBJECT = re.compile(
    r"(?:i|we|you|he|she|it|they|there|here|nobody|every(?:one|body)|that['’]s|the|my|our|your|his|her|their)\b", re.I
)
_SUBORDINATE = re.compile(r"(?:when(?:ever)?|if|unless|after|before|while|until|once)\b", re.IGNORECASE)
_LOOK_AHEAD = 120  # characters, which hold a subject and its verb


def split_clauses(text: str, start: int, end: int) -> Iterator[Span]:
    """The spans of a sentence's clauses, without the words that join them."""
    for joint in JOINT.finditer(text, start, end):
        before = text[start : min(joint.start(), start + _LOOK_AHEAD)]
        after = text[joint.end() : min(end, joint.end() + _LOOK_AHEAD)]
        if _opens_clause(after, joint[0]) and (QUESTION_OPENING.match(after) or _stands_alone(before)):
            if before:
                yield start, joint.start()
            start = joint.end()
    yield start, end


def _opens_clause(text: str, joint: str) -> bool:
    if QUESTION_OPENING.match(text) or (joint == ", " and RELATIVE.match(text)):
        return True
    words = words_of(JOINT.split(text)[0])
    clause = opening_clause(words)
    if clause.command:
        return joint.strip() in (";", ", so", ", but", ", and", "-")
    return bool(_NEW_SUBJECT.match(text) and clause.verb) and words[0] in clause.subject


def _stands_alone(text: str) -> bool:
    """Not so "In 2021" or "When I was a child", which say when the next clause holds."""
    if QUESTION_OPENING.match(text) or RELATIVE.match(text):
        return True
    return bool(opening_clause(words_of(text)).verb) and not _SUBORDINATE.match(text)


def pieces(text: str, start: int, end: int, longest: int) -> Iterator[Span]:
    """A span in nearly equal parts of at most `longest` characters, cut at spaces where there are any."""
    while end - start > longest:
        size = (end - start) // -(-(end - start) // longest)
        cut = text.rfind(" ", start + size // 2, start + size)
        yield start, (start + size if cut < 0 else cut)
        start = start + size if cut < 0 else cut + 1
    yield start, end
