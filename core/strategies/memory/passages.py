"""A message as the passages that can be quoted from it: its sentences, and its blocks of code or tables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ctxlab.core.text.english import search_terms
from ctxlab.core.text.sentences import split_sentences

LONGEST_PASSAGE = 1_200  # characters
_LINES = re.compile(rf"\S.{{0,{LONGEST_PASSAGE}}}(?=\n|\Z)|\S.{{0,{LONGEST_PASSAGE}}}", re.DOTALL)
_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+)?: ")


class Passage(NamedTuple):
    start: int
    end: int
    terms: frozenset[str]
    prose: bool


@lru_cache(maxsize=4096)  # a Pruner that is asked a second question about one history starts afresh
def passages_of(text: str) -> tuple[Passage, ...]:
    """Return passages that cover all the words of a text, in order."""
    return tuple(Passage(start, end, search_terms(text[start:end]), prose) for start, end, prose in _spans(text))


def speaker_of(text: str) -> str:
    """Return the "Name: " with which a message in a group chat opens, if any."""
    return found[0] if (found := _NAME.match(text)) else ""


def _spans(text: str) -> Iterator[tuple[int, int, bool]]:
    done = 0
    for sentence in split_sentences(text):
        start = max(done, text.rfind("\n", done, sentence.start) + 1)  # a list item keeps its number
        yield from _pieces(text, done, start, prose=False)
        yield from _pieces(text, start, sentence.end, prose=True)
        done = sentence.end
    yield from _pieces(text, done, len(text), prose=False)


def _pieces(text: str, start: int, end: int, prose: bool) -> Iterator[tuple[int, int, bool]]:
    for piece in _LINES.finditer(text, start, end):
        yield piece.start(), piece.start() + len(piece[0].rstrip()), prose
