"""Cuts a retrieved chunk into short statements. Such text is often scraped, with few whole sentences."""

from __future__ import annotations

import re

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.claims import Statement, plain_text, stems_of
from ctxlab.core.conflicts.clauses import pieces
from ctxlab.core.conflicts.report import Claim
from ctxlab.core.text.sentences import split_sentences

LONGEST_PIECE = 300  # characters; a long sentence
_LINE = re.compile(r"\.\.\.|…|\n")
_LAYOUT = re.compile(r"^[\s>#|{\[`~/]+|\[ ?(?:\d+|edit) ?\]")
# When a page was fetched or edited is no claim of the page.
_STAMP = re.compile(r"\b(?:retrieved|accessed|archived from the original|last (?:edited|updated))\b.{0,22}?\d{4}", re.I)
_DATELINE = re.compile(r"\A(?:\w{3,9}\.? \d\d?, \d{4}|\d\d? \w{3,9} \d{4}|\d+ \w+ ago)\s(?:\.\.\.|[…—·])")


def chunk_statements(chunk: Claim) -> list[Statement]:
    """A chunk is one claim, judged by all of its text but its questions."""
    found, vocabulary = [], frozenset(stems_of(chunk.text))
    for line in _LINE.split(_DATELINE.sub("", chunk.text)):
        line = plain_text(_LAYOUT.sub("", _STAMP.sub("", line)))
        for sentence in split_sentences(line):
            if not cues.QUESTION_ENDING.search(line, sentence.start, sentence.end):
                for start, end in pieces(line, sentence.start, sentence.end, LONGEST_PIECE):
                    found.append(Statement(chunk, line[start:end], chunk.text, vocabulary=vocabulary))
    return found
