"""Splits a message's prose into sentences, with their spans.

General sentence splitters know nothing of Markdown, code or lower-case chat, which is most of what a session holds.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"\s*(```|~~~)")
_MARKER = re.compile(r"\s*(?:(?:[-*+•]|\d{1,2}[.)])\s+|・)?")
_NOT_PROSE = re.compile(r"\s*(?:[|>]|#{1,6}\s|\$ |//|/\*|@@|\+\+\+|---|[{}\[\]]\s*(?:[\"{\[,]|$))")
_END = re.compile(r"`[^`\n]*`|「[^「」\n]*」|(?P<end>(?<![.!?])[.!?]+[\"'”’)*_]*(?=\s|$)|[。！？]+[）)]*)")
_ABBREVIATION = re.compile(r"(?:\b(?i:mr|mrs|ms|dr|prof|st|vs|approx|e\.g|i\.e|fig|mt|jr|sr)|(?<![\w'’])[A-Z])\.$")
_MAY_END = re.compile(r"\b(?:[ap]\.m|etc|inc|ltd|co|u\.s|u\.k|jan|feb|aug|sept?|oct|nov|dec)\.$", re.IGNORECASE)


class Sentence(NamedTuple):
    start: int
    end: int
    listed: bool  # it is in an item of a list
    nested: bool  # and that item is under another


def split_sentences(text: str) -> Iterator[Sentence]:
    """Leaves out fenced code, tables, headings and block quotes. No sentence runs over a line break."""
    offset, fence = 0, ""
    for line in text.split("\n"):
        mark = _FENCE.match(line)
        if fence:
            fence = "" if fence in line else fence
        elif mark:
            fence = mark[1] if line.count(mark[1]) == 1 else ""
        elif line.strip() and not _NOT_PROSE.match(line):
            marker = _MARKER.match(line)
            start = marker.end() if marker else 0
            listed = bool(line[:start].strip())
            if listed or not line.startswith(("    ", "\t")):  # otherwise it is indented code
                for first, last in _spans(line, start):
                    yield Sentence(offset + first, offset + last, listed, listed and line[0].isspace())
        offset += len(line) + 1


def _spans(line: str, start: int) -> Iterator[tuple[int, int]]:
    ends = [match.end() for match in _END.finditer(line, start) if match["end"] and _ends_sentence(line, match.end())]
    for end in (*ends, len(line)):
        piece = line[start:end]
        if piece.strip():
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        start = end


def _ends_sentence(line: str, end: int) -> bool:
    tail = line[max(end - 12, 0) : end]
    if _MAY_END.search(tail):
        return line[end:][:3].lstrip()[:1].isupper()
    return not _ABBREVIATION.search(tail)
