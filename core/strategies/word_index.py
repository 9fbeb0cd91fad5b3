"""Ranks the messages of a growing history by the rare words that they share with a question."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping

# A word leads to its newest so many messages, which keeps a replay linear. A commoner word says little anyway.
POSTINGS = 200
TYPICAL_TERMS = 50  # a message with more distinct terms than this matches by chance, so its score is damped


class WordIndex:
    """An inverted index. Every query names an `end`, and is answered as if nothing from there on had been added."""

    def __init__(self) -> None:
        self._postings: dict[str, list[int]] = {}
        self._lengths: Counter[int] = Counter()

    def add(self, index: int, terms: Iterable[str]) -> None:
        """Add terms to the newest message, or to a later one."""
        for term in terms:
            postings = self._postings.setdefault(term, [])
            if not postings or postings[-1] != index:
                postings.append(index)
                self._lengths[index] += 1

    def count(self, term: str, end: int) -> int:
        """Return how many messages have this term."""
        return bisect_left(self._postings.get(term, ()), end)

    def rarities(self, terms: Iterable[str], end: int) -> dict[str, float]:
        """Return the inverse document frequency of each term that occurs."""
        return {term: math.log((end + 1) / count) for term in sorted(terms) if (count := self.count(term, end))}

    def scores(self, rarities: Mapping[str, float], end: int) -> dict[int, float]:
        """Return the score of each message that has any of these terms."""
        sums: dict[int, float] = {}
        for term, rarity in rarities.items():
            stop = self.count(term, end)
            for index in self._postings[term][max(0, stop - POSTINGS) : stop]:
                sums[index] = sums.get(index, 0.0) + rarity
        return {index: total / math.sqrt(max(1, self._lengths[index] / TYPICAL_TERMS)) for index, total in sums.items()}
