"""Passes over the pairs that cannot conflict, whatever a model would say, and logs why."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.conflicts.values import agree
from ctxlab.core.text.english import AUXILIARIES, stem

PairFilter = Callable[[Pair], bool]
"""True for a pair to pass over."""

# Among more claims than a short chat has, a distant one with no word in common was nearly always a false alarm.
SMALL_POOL, LEAST_UNSHARED_SIMILARITY = 10, 0.4

log = logging.getLogger("ctxlab.conflicts")


def _nothing_in_common(pair: Pair) -> bool:
    return pair.pool > SMALL_POOL and pair.similarity < LEAST_UNSHARED_SIMILARITY and not pair.a.stems & pair.b.stems


def _other_speaker(pair: Pair) -> bool:
    return bool(pair.a.voice and pair.b.voice) and pair.a.voice != pair.b.voice


def _other_person(pair: Pair) -> bool:
    """One is about the speaker, the other about somebody whom the first does not mention."""
    for mine, theirs in ((pair.a, pair.b), (pair.b, pair.a)):
        subject = theirs.clause.subject
        if mine.clause.subject == ("i",) and subject and {"i", "me", "we", "you", "it"}.isdisjoint(theirs.words):
            somebody = cues.PERSON.fullmatch(subject[-1]) or cues.ATTITUDE.fullmatch(theirs.clause.verb)
            if somebody and not any(map(cues.PERSON.fullmatch, mine.words)) and mine.stems & theirs.stems:
                return stem(subject[-1]) not in mine.stems
    return False


def _other_topic(pair: Pair) -> bool:
    """Japanese marks what a sentence is about with は. "I" may stand for any topic but another person."""
    first, second = (cues.JAPANESE_TOPIC.search(statement.text) for statement in (pair.a, pair.b))
    if not (first and second) or first[1] in pair.b.text or second[1] in pair.a.text:
        return False
    topics = {first[1], second[1]}
    return "私" not in topics or any(map(cues.PERSON.fullmatch, topics))


def _same_words(pair: Pair) -> bool:
    """But for the tense, as in "will be charged" and "has been charged"."""
    first, second = ([w for w in s.words if w not in AUXILIARIES and w != "now"] for s in (pair.a, pair.b))
    return first == second and not pair.rivals


def _same_amount(pair: Pair) -> bool:
    """In other units, or one inside the other's range. A figure that is merely repeated says nothing of the rest."""
    if pair.denied or any(rivals.a.kind != "name" for rivals in pair.rivals):
        return False
    return any(
        x.kind != "name" and agree(x, y) and (re.findall(r"\d+", x.text), x.low) != (re.findall(r"\d+", y.text), y.low)
        for x in pair.a.values
        for y in pair.b.values
    )


def _progress(pair: Pair) -> bool:
    """An agent reports on its work twice, as in "the tests fail" and "the tests pass now"."""
    a, b = pair.a, pair.b
    if not a.claim.role == b.claim.role == "assistant" or not (pair.tool_runs or "now" in b.words):
        return False
    done = "will" in a.words and "will" not in b.words and not pair.denied and not pair.rivals
    at_work = all(cues.WORK.search(s.claim.text) for s in (a, b)) and any(cues.STATUS.search(s.text) for s in (a, b))
    return done or at_work


FILTERS: Mapping[str, PairFilter] = {
    "nothing in common": _nothing_in_common,
    "another speaker": _other_speaker,
    "another person": _other_person,
    "another topic": _other_topic,
    "the same words": _same_words,
    "the same amount": _same_amount,
    "progress": _progress,
}


def why_passed_over(pair: Pair, filters: Mapping[str, PairFilter] = FILTERS) -> str | None:
    return next((reason for reason, applies in filters.items() if applies(pair)), None)


def plausible(pairs: Iterable[Pair], filters: Mapping[str, PairFilter] = FILTERS) -> Iterator[Pair]:
    for pair in pairs:
        if reason := why_passed_over(pair, filters):
            pass_over(pair, reason)
        else:
            yield pair


def pass_over(pair: Pair, reason: str) -> None:
    log.debug("Passed over (%s): %r and %r", reason, pair.a.reading, pair.b.reading)
