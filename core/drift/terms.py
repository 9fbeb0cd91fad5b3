"""The words that say what a text is about."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from ctxlab.core.text.english import is_content, stem, word_set

READ_CHARS = 20_000  # of one message; more of a bulky tool result adds time and no new subject
SHOWN_TERMS = 5

Terms = dict[str, str]
"""From a stem to the word as it was first written."""

_TERM = re.compile(r"[ァ-ヶー]{2,}|[一-龥々]{2,4}|[^\W\d_\u3000-\u9fff]{3,}")
# What any assistant says on any subject, and what any JSON holds.
_FILLER = word_set(
    """provide confirm assist assistance assistant help thank thanks proceed detail user system sure know
    information following further anything something everything else make use check name true false null none
    first last one two three see look new type status great good welcome feel free ask question day glad happy
    sorry hello hey perfect try don doesn didn isn won aren wasn haven couldn wouldn can cannot think take give
    tell come many few less through until once keep around usually next right 確認 質問 承知 場合 必要"""
)
_FILLER_STEMS = frozenset(map(stem, _FILLER))


def terms_of(text: str) -> Terms:
    terms: Terms = {}
    for word in dict.fromkeys(_TERM.findall(text[:READ_CHARS].lower())):
        if is_content(word) and stem(word) not in _FILLER_STEMS:
            terms.setdefault(stem(word), word)
    return terms


class Vocabulary:
    """In how many messages each term occurs. Totals are kept as it grows, so comparing costs only the other side."""

    def __init__(self, messages: Iterable[Terms] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._squares = self.repeats = 0
        self.add(messages)

    def add(self, messages: Iterable[Terms]) -> None:
        for terms in messages:
            for term in terms:
                seen = self.counts[term]
                self._squares += 2 * seen + 1
                self.repeats += 2 * seen
                self.counts[term] = seen + 1

    def overlap(self, other: Vocabulary) -> float:
        """The cosine of the two sets of counts."""
        shared = sum(count * self.counts[term] for term, count in other.counts.items())
        return shared / float(max(self._squares * other._squares, 1) ** 0.5)

    def continuity(self, later: Vocabulary) -> float:
        """The mean of two shares: of our recurring terms that are still in use, and of theirs that we had used.

        Where nothing recurs there is no sign of a change, so a share is 1.
        """
        shared = [(self.counts[term], count) for term, count in later.counts.items() if term in self.counts]
        kept = (1 + sum(ours * (ours - 1) for ours, _ in shared)) / (1 + self.repeats)
        known = (1 + sum(theirs * (theirs - 1) for _, theirs in shared)) / (1 + later.repeats)
        return (kept + known) / 2


def changed_terms(earlier: Iterable[str], later: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """(the terms that came, the terms that went) between two sets of texts, the most used first."""
    before, after = [terms_of(text) for text in earlier], [terms_of(text) for text in later]
    return _only_in(after, before), _only_in(before, after)


def _only_in(these: list[Terms], those: list[Terms]) -> tuple[str, ...]:
    elsewhere = Vocabulary(those).counts
    words = {term: word for terms in reversed(these) for term, word in terms.items()}
    own = [words[term] for term, _ in Vocabulary(these).counts.most_common() if term not in elsewhere]
    return tuple(own[:SHOWN_TERMS])
