"""Reads retrieved chunks, whose text is often scraped, and repeats itself from one chunk to the next."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.claims import Statement, plain_text, stems_of
from ctxlab.core.conflicts.judge import Verdict
from ctxlab.core.conflicts.pairs import is_news
from ctxlab.core.conflicts.report import Claim
from ctxlab.core.text.clauses import pieces
from ctxlab.core.text.sentences import split_sentences
from ctxlab.core.text.values import Value, agree

SHORTEST_VALUE = 3  # characters; a shorter one recurs by chance
LEAST_SHARED = 1  # content words, besides the value, that a repetition has in common with the disputed claims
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


def echoes(verdicts: Iterable[Verdict], statements: Sequence[Statement]) -> Iterator[Verdict]:
    """Extends conflicts to the chunks that repeat a disputed value, which pruning would otherwise leave."""
    for verdict in verdicts:
        pair = verdict.pair
        if pair.denied or not pair.rivals:
            continue
        x, y, _ = pair.rivals[0]
        topic = (pair.a.stems | pair.b.stems) - set(stems_of(f"{x.text} {y.text}"))
        sides = [
            [own, *_repeating(v, rival, own, topic, statements)] for own, v, rival in ((pair.a, x, y), (pair.b, y, x))
        ]
        for two in list(product(*sides))[1:]:
            a, b = sorted(two, key=lambda statement: statement.claim.source_turn)
            if a.claim is not b.claim:
                yield verdict._replace(pair=replace(pair, a=a, b=b))


def _repeating(
    value: Value, rival: Value, source: Statement, topic: frozenset[str], statements: Sequence[Statement]
) -> list[Statement]:
    """From each other chunk that has the value and lacks its rival, the statement nearest to the topic."""
    found: dict[int, Statement] = {}
    if len(value.text) >= SHORTEST_VALUE:
        for statement in sorted(statements, key=lambda statement: len(statement.stems & topic)):
            related = statement.claim is not source.claim and len(statement.stems & topic) >= LEAST_SHARED
            one_sided = related and not is_news(value, statement) and is_news(rival, statement)
            if one_sided and any(each.kind == value.kind and agree(each, value) for each in statement.values):
                found[statement.claim.source_turn] = statement
    return list(found.values())
