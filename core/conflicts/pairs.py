"""Lines two claims up: what they share, and the one point on which they might differ."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from ctxlab.core.conflicts.claims import Statement, stems_of
from ctxlab.core.conflicts.grammar import is_verb
from ctxlab.core.conflicts.values import Value, comparable, unmatched
from ctxlab.core.text.english import is_content, stem

PARALLEL = 0.4  # claims with this share of their words in the same order are compared slot by slot
WINDOW = 70  # characters on each side of a value that a model is shown of a long passage
LEAST_ANCHOR = 0.4
MOST_POINTS = 3
LONGEST_SLOT = 3  # words; a longer difference is a rewording

_SYMBOL = re.compile(r"[-−+#%$€£¥₹]")
_SPELLED = {r"(?<!\w)[-−](?=\W?\d)": "minus ", r"\+\+": " plus plus", r"(?<=\w)#": " sharp", "%": " percent"} | {
    rf"[{sign}] ?(\d(?:[\d,.]*\d)?)": rf"\1 {name}"
    for sign, name in {"$": "dollars", "€": "euros", "£": "pounds", "¥": "yen", "₹": "rupees"}.items()
}
_AFFIRMATIVE = [
    (re.compile(denial.replace("'", "['’]"), re.IGNORECASE), plain)
    for denial, plain in {
        r"\b(?:can'?t|cannot)\b": "can",
        r"\bwon't\b": "will",
        r"\bno(?:body| one)\b": "somebody",
        r"\b(?:nothing|anything)\b": "something",
        r"n't\b|\b(?:not|never|no longer|no|any|at all|yet|ever|anymore)\b,?|\bbefore\W*$": "",
    }.items()
]


class Rivals(NamedTuple):
    """Two values of one kind, each missing from the other claim."""

    a: Value
    b: Value
    anchor: float  # how much of the wording around them is the same


def is_news(value: Value, other: Statement) -> bool:
    """Whether the other's chunk lacks this value altogether. One that gives it elsewhere does not dispute it."""
    return not other.vocabulary or not all(each in other.vocabulary for each in stems_of(value.text))


@dataclass
class Pair:
    a: Statement
    b: Statement
    similarity: float
    rank: int  # how many earlier claims are nearer to `b` than `a` is
    pool: int  # how many earlier claims `a` was picked from
    tool_runs: int  # between the two
    uses: Mapping[str, int]  # for each of their stems, how many earlier messages have it

    def weight(self, stems: Iterable[str]) -> float:
        """A word that the speaker uses all the time says little about what a claim is about."""
        return math.fsum(max(self.uses.get(each, 0), 1) ** -0.5 for each in stems)

    @cached_property
    def english(self) -> bool:
        return self.a.language == self.b.language == "english"

    @cached_property
    def denied(self) -> bool:
        return self.a.negated != self.b.negated

    @cached_property
    def rivals(self) -> list[Rivals]:
        """Those likeliest to be values of one property come first. No value is in two."""
        ours, theirs = (
            [v for v in unmatched(own.values, other.values) if v.kind != "name" or v.text not in other.context]
            for own, other in ((self.a, self.b), (self.b, self.a))
        )
        every = [Rivals(x, y, self._anchor(x, y)) for x in ours for y in theirs if comparable(x, y)]
        kept: list[Rivals] = []
        for rivals in sorted(every, key=lambda each: -each.anchor):
            if not any(rivals.a is other.a or rivals.b is other.b for other in kept):
                kept.append(rivals)
        return kept

    def points(self) -> Iterator[Pair]:
        """The pair once for each point worth judging. Two passages of scraped text may differ on several."""
        if self.b.claim.type != "rag_chunk" or max(len(self.a.text), len(self.b.text)) <= WINDOW:
            yield self
            return
        firm = [rivals for rivals in self.rivals[:MOST_POINTS] if rivals.anchor >= LEAST_ANCHOR]
        if self.denied or not firm:
            yield self
        for rivals in firm:
            point = copy(self)
            point.denied, point.rivals = False, [rivals, *(other for other in self.rivals if other is not rivals)]
            yield point

    def _around(self, statement: Statement, value: Value, instead: Value) -> str:
        before, after = statement.text[: value.start], statement.text[value.end :]
        if statement.claim.type == "rag_chunk":
            before = before[-WINDOW:].partition(" ")[2] if len(before) > WINDOW else before
            after = after[:WINDOW].rpartition(" ")[0] if len(after) > WINDOW else after
        return f"{statement.context} {before}{instead.text}{after}".strip()

    def _anchor(self, x: Value, y: Value) -> float:
        first, second = self.a.surroundings[x], self.b.surroundings[y]
        shared = math.fsum(self.weight([each]) * first[each] * second[each] for each in first.keys() & second.keys())
        alike = x.kind == y.kind and ((x.is_amount and x.unit == y.unit != "") or all(x.date + y.date))
        anchor = shared + alike / 2 + sum(self.same_flanks(x, y)) / 5
        return anchor * (1 if is_news(x, self.b) else 0.4) * (1 if is_news(y, self.a) else 0.4)

    def same_flanks(self, x: Value, y: Value) -> list[int]:
        """How many words in a row are the same before the two values, and after them."""
        sides = zip(self.a.flanks[x], self.b.flanks[y], strict=True)
        return [sum(takewhile(bool, map(eq, ours[:LONGEST_SLOT], theirs))) for ours, theirs in sides]

    @cached_property
    def _matcher(self) -> SequenceMatcher[str]:
        first, second = (list(map(stem, s.words)) if self.english else list(s.text) for s in (self.a, self.b))
        return SequenceMatcher(None, first, second, autojunk=False)

    @cached_property
    def parallel(self) -> float:
        return self._matcher.ratio()

    @cached_property
    def slots(self) -> list[tuple[slice, slice]]:
        """Where two parallel English claims have different words in the same place."""

        def own(words: list[str], other: Statement) -> bool:
            return len(words) <= LONGEST_SLOT and any(is_content(w) and stem(w) not in other.stems for w in words)

        if not self.english or self.parallel < PARALLEL:
            return []
        places = [(slice(i, j), slice(k, m)) for _, i, j, k, m in self._matcher.get_opcodes()]
        return [(x, y) for x, y in places if own(self.a.words[x], self.b) and own(self.b.words[y], self.a)]

    @cached_property
    def other_kind(self) -> set[str]:
        """The words that tell two kinds of one thing apart, as in "header font" and "footer font"."""
        first, second = (
            {
                stem(head): word
                for word, head in pairwise(own.words)
                if is_content(head) and is_content(word) and word.isalpha() and not is_verb(word)
                if stem(word) not in other.stems
            }
            for own, other in ((self.a, self.b), (self.b, self.a))
        )
        return {side[head] for head in first.keys() & second.keys() for side in (first, second)}

    @cached_property
    def texts(self) -> tuple[str, str]:
        """What the models are shown. They overlook a sign or a symbol, so where all else is equal it is spelled out."""
        first, second = self.a.reading, self.b.reading
        if self.rivals and not self.denied:
            x, y, _ = self.rivals[0]
            first, second = self._around(self.a, x, x), self._around(self.b, y, y)
        if any(_SYMBOL.sub("", x.text) == _SYMBOL.sub("", y.text) for x, y, _ in self.rivals):
            for symbol, spelled in _SPELLED.items():
                first, second = (re.sub(symbol, spelled, text) for text in (first, second))
        return first, second

    @cached_property
    def levelled(self) -> tuple[str, str] | None:
        """The claims with their difference taken out: a denial is dropped, or one is given the other's value.

        If they are about the same property of the same thing, the first text now entails the second.
        """
        a, b = self.a, self.b
        if self.denied and self.english:
            plain, denial = (b, a) if a.negated else (a, b)
            text = denial.reading
            for pattern, replacement in _AFFIRMATIVE:
                text = pattern.sub(replacement, text)
            return plain.reading, " ".join(text.split())
        fuller, barer, side = (a, b, 1) if len(a.stems) >= len(b.stems) else (b, a, 0)
        if self.rivals:
            values = self.rivals[0][:2]
            old, new = values[side], values[1 - side]
            return self._around(fuller, new, new), self._around(barer, old, new)
        if self.slots:
            words = list(barer.words)
            words[self.slots[-1][side]] = fuller.words[self.slots[-1][1 - side]]
            return fuller.reading, " ".join([barer.context, *words]).strip()
        return None
