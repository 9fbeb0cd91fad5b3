"""Extends a conflict between two chunks to the chunks that repeat a disputed value in other words.

Otherwise pruning would remove one chunk with the losing value and leave the rest.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from ctxlab.core.conflicts.claims import Statement, stems_of
from ctxlab.core.conflicts.judge import Verdict
from ctxlab.core.conflicts.pairs import is_news
from ctxlab.core.text.values import Value, agree

SHORTEST_VALUE = 3  # characters; a shorter one recurs by chance
LEAST_SHARED = 1  # content words, besides the value, that a repetition has in common with the disputed claims


def echoes(verdicts: Iterable[Verdict], statements: Sequence[Statement]) -> Iterator[Verdict]:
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
