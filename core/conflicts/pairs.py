"""Lines two claims up: what they share, the point on which they might differ, and whether they can conflict at all."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.claims import Statement, stems_of
from ctxlab.core.text.english import AUXILIARIES, DEFINITE
from ctxlab.core.text.values import Value, agree, comparable, unmatched

SHORT_CHUNK = 120  # characters; a longer one is a passage, and often scraped
WINDOW = 70  # characters on each side of a value that the judge is shown of a long passage
LEAST_ANCHOR = 0.4  # of the values on which two passages are compared
MOST_POINTS = 3


class Rivals(NamedTuple):
    """Two values of one kind, each missing from the other claim."""

    a: Value
    b: Value
    anchor: float  # how much of the wording around them is the same


def is_news(value: Value, other: Statement) -> bool:
    """Whether the other's chunk lacks this value altogether. One that gives it elsewhere does not dispute it."""
    return not other.vocabulary or not other.vocabulary.issuperset(stems_of(value.text))


@dataclass
class Pair:
    a: Statement
    b: Statement
    similarity: float
    pool: int  # how many earlier claims `a` was picked from or, if that is more, a third of the earlier messages
    uses: Mapping[str, int]  # for each of their stems, how many earlier messages have it

    def weight(self, stems: Iterable[str]) -> float:
        """A word that the speaker uses all the time says little about what a claim is about."""
        return math.fsum(max(self.uses.get(each, 0), 1) ** -0.5 for each in stems)

    @cached_property
    def overlap(self) -> float:
        """The share of the shorter claim's words that the other has too."""
        return self.weight(self.a.stems & self.b.stems) / max(min(map(self.weight, (self.a.stems, self.b.stems))), 1)

    @cached_property
    def likeness(self) -> float:
        """The share of the longer claim's words that the other has too, leaving out the values that differ."""
        first, second = self.a.stems - self.disputed, self.b.stems - self.disputed
        return self.weight(first & second) / max(self.weight(first), self.weight(second), 1e-9)

    @cached_property
    def disputed(self) -> frozenset[str]:
        return frozenset(stem for x, y, _ in self.rivals[:1] for stem in stems_of(f"{x.text} {y.text}"))

    @cached_property
    def denied(self) -> bool:
        return self.a.negated != self.b.negated

    @cached_property
    def rivals(self) -> list[Rivals]:
        """Those likeliest to be values of one property come first. No value is in two."""
        ours, theirs = unmatched(self.a.values, self.b.values), unmatched(self.b.values, self.a.values)
        every = [Rivals(x, y, self._anchor(x, y)) for x in ours for y in theirs if comparable(x, y)]
        kept: list[Rivals] = []
        for rivals in sorted(every, key=lambda each: -each.anchor):
            if not any(rivals.a is other.a or rivals.b is other.b for other in kept):
                kept.append(rivals)
        return kept

    def _anchor(self, x: Value, y: Value) -> float:
        first, second = self.a.surroundings[x], self.b.surroundings[y]
        shared = math.fsum(self.weight([each]) * first[each] * second[each] for each in first.keys() & second.keys())
        alike = x.kind == y.kind and ((x.is_amount and x.unit == y.unit != "") or all(x.date + y.date))
        return (shared + alike / 2) * (1 if is_news(x, self.b) else 0.4) * (1 if is_news(y, self.a) else 0.4)

    def points(self) -> Iterator[Pair]:
        """The pair once for each point worth judging. Two passages of scraped text may differ on several."""
        firm = [rivals for rivals in self.rivals[:MOST_POINTS] if rivals.anchor >= LEAST_ANCHOR] if self._long else []
        if self.denied or not firm:
            yield self
        for rivals in firm:
            point = copy(self)
            point.denied, point.rivals = False, [rivals]
            yield point

    @property
    def of_chunks(self) -> bool:
        return self.b.claim.type == "rag_chunk"

    @property
    def speaker(self) -> str:
        """For the judge, an assistant that talks about itself is like a user."""
        personal = self.a.claim.role == "assistant" and all({"i", "my"} & set(each.words) for each in (self.a, self.b))
        return "document" if self.of_chunks else "user" if personal else self.a.claim.role

    @property
    def of_passages(self) -> bool:
        return self.of_chunks and max(len(self.a.claim.text), len(self.b.claim.text)) > SHORT_CHUNK

    @property
    def anchor(self) -> float:
        return self.rivals[0].anchor if self.rivals and not self.denied else 0

    @property
    def has_point(self) -> bool:
        """Whether they plainly differ. In scraped text a denial is seldom the point."""
        if self.denied:
            return not self._long
        return any(is_news(x, self.b) and is_news(y, self.a) for x, y, _ in self.rivals[:1])

    @property
    def one_number_changed(self) -> bool:
        """Whether they say the same of one definite thing, in the present, but for a whole number."""
        clause = self.a.clause
        if self.denied or len(self.rivals) != 1 or self.likeness < 1 or not DEFINITE & set(clause.subject[:1]):
            return False
        number = self.rivals[0].a.text
        present = clause.verb.endswith("s") and not cues.ONE_OF_MANY.search(self.a.text + self.b.text)
        return present and number.isdecimal() and number not in clause.subject

    @property
    def _long(self) -> bool:
        return self.of_chunks and max(len(self.a.text), len(self.b.text)) > WINDOW

    @property
    def texts(self) -> tuple[str, str]:
        """What the judge is shown."""
        if self._long and self.rivals and not self.denied:
            return _around(self.a.text, self.rivals[0].a), _around(self.b.text, self.rivals[0].b)
        if self.rivals and any(each.gist != each.text for each in (self.a, self.b)):  # a pronoun needs its context
            return self.a.reading, self.b.reading
        return self.a.core, self.b.core

    @property
    def why_passed_over(self) -> str | None:
        """A reason why these two cannot conflict, whatever the judge would say."""
        a, b = self.a, self.b
        if a.voice and b.voice and a.voice != b.voice:
            return "another speaker"
        if a.claim.role == "assistant" and "now" in b.words and self.denied:
            return "progress"
        openers = {a.words[0], b.words[0]} if a.words and b.words else set()
        if "i" in openers and openers & {"he", "she", "they"}:
            return "another person"
        first, second = ([word for word in s.words if word not in AUXILIARIES and word != "now"] for s in (a, b))
        if first == second and not self.rivals:  # but for the tense, as in "will be charged" and "has been charged"
            return "the same words"
        if self.denied or any(rivals.a.kind != "name" for rivals in self.rivals):
            return None
        # A figure that is merely repeated says nothing of the rest. One in other units, or inside a range, does.
        restated = ((x, y) for x in a.values for y in b.values if x.kind != "name" and agree(x, y))
        return "the same amount" if any(_reworded(x, y) for x, y in restated) else None


def _reworded(x: Value, y: Value) -> bool:
    two_limits = math.isinf(x.high - x.low) and math.isinf(y.high - y.low)  # "under 100", then "under 300"
    return not two_limits and (re.findall(r"\d+", x.text), x.low) != (re.findall(r"\d+", y.text), y.low)


def _around(text: str, value: Value) -> str:
    before, after = text[: value.start], text[value.end :]
    before = before[-WINDOW:].partition(" ")[2] if len(before) > WINDOW else before
    return before + value.text + (after[:WINDOW].rpartition(" ")[0] if len(after) > WINDOW else after)
