"""Screens pairs by their wording, puts the promising ones to a fine-tuned NLI model, and decides what is sure.

The thresholds were chosen on whole chats, in the development half of the data that docs/benchmarks.md describes.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Set
from itertools import groupby
from typing import NamedTuple

from ctxlab.core.backends.nli import NLIModel
from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.claims import stems_of
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.progress import Progress
from ctxlab.core.text.grammar import is_past
from ctxlab.core.text.values import unmatched

SMALL_POOL, LARGE_POOL = 6, 100  # between these numbers of earlier claims, a pair goes from not crowded to fully so
MOST_READ = 3  # pairs of one later claim
LEAST_PROMISE = (0.1, 1.08)  # of a pair that the model reads, when not crowded and when fully so
# These are in log odds.
PROMISE_WEIGHT, USUAL_PROMISE = 1.5, 0.7
DOUBT = 4.9  # off a fully crowded pair with no word in common
FRAGMENT = 1.5  # off a pair with a bare answer, such as "Marketing, mostly."
SHORT_CHAT = 0.75  # onto a pair that is not crowded, since the model doubts implied conflicts too much
ONE_SLOT = 3.0  # from here, the model's second answer shows a property that has one value
CONTEXT_SLACK = 1.0  # an unrelated context lowers the model's answer by about this much
SURE = 0.9  # the least confidence at which a statement is removed
REPLACES = 1.0  # and the least log odds that the later one replaces all of it
MOST_LEFT = 3  # and the most content words of it that the later one lacks; 1 when fully crowded

_SPEAKERS = {"system": ("Rule: ", "Agent: "), "assistant": ("Agent: ", "Agent: "), "document": ("Source: ", "Source: ")}

log = logging.getLogger("ctxlab.conflicts")


class Verdict(NamedTuple):
    pair: Pair
    confidence: float
    sure: bool


def judge_input(speaker: str, earlier: str, later: str) -> tuple[str, str]:
    """Two readings as the model was trained to see them. `speaker` is the earlier one's role, or "document"."""
    first, second = _SPEAKERS.get(speaker, ("", ""))
    return first + earlier, second + later


def _crowding(pair: Pair) -> float:
    """From 0 to 1. The more claims a pair was picked from, the likelier that it matches by chance."""
    return min(max(math.log(pair.pool / SMALL_POOL) / math.log(LARGE_POOL / SMALL_POOL), 0), 1)


def _promise(pair: Pair) -> float:
    """Conflicts are alike in meaning and words, and differ in a denial or a value."""
    point = 1 if pair.denied else min(0.4 + pair.anchor / 2, 1.5) if pair.rivals else 0
    return pair.similarity + 0.4 * pair.overlap + 0.35 * point


def shortlist(pairs: Iterable[Pair], per_message: int | None) -> list[Pair]:
    """The pairs worth a model's time: the few most promising of each later claim, and `per_message` at most."""
    kept = []
    for _, of_message in groupby(pairs, lambda pair: pair.b.claim.source_turn):
        hopeful: list[Pair] = []
        for _, of_claim in groupby(of_message, lambda pair: id(pair.b)):
            hopeful += sorted(filter(_passes, of_claim), key=_promise, reverse=True)[:MOST_READ]
        kept += sorted(hopeful, key=_promise, reverse=True)[:per_message]
    return kept


def _promising(pair: Pair) -> bool:
    if pair.of_passages:
        reworded = pair.likeness >= 0.75 and (pair.denied or pair.a.stems != pair.b.stems)
        return reworded or (pair.has_point and _promise(pair) >= (0.95 if pair.anchor >= 0.75 else 1.2))
    (low, high), crowding = LEAST_PROMISE, math.sqrt(_crowding(pair))
    related = pair.b.claim.role != "assistant" or pair.overlap >= 0.7 * crowding  # its advice is full of denials
    pointed = pair.has_point or pair.likeness >= crowding - 0.4
    return related and pointed and _promise(pair) >= low + (high - low) * crowding


def _passes(pair: Pair) -> bool:
    reason = pair.why_passed_over if _promising(pair) else "unlike wording"
    if reason:
        log.debug("Passed over (%s): %r and %r", reason, pair.a.text, pair.b.text)
    return not reason


def judge(pairs: list[Pair], model: NLIModel, progress: Progress) -> list[Verdict]:
    """The model reads each pair alone. Where that is a conflict, the context may show that it is about two things."""

    def read(pairs: list[Pair], texts: Iterable[tuple[str, str]]) -> list[list[float]]:
        shown = [judge_input(pair.speaker, *two) for pair, two in zip(pairs, texts, strict=True)]
        return list(model.predict(shown, progress).tolist())

    odds = read(pairs, (pair.texts for pair in pairs))
    again = [n for n, pair in enumerate(pairs) if odds[n][0] + _prior(pair) > 0 and (pair.a.context or pair.b.context)]
    doubted = [pairs[n] for n in again]
    for n, (conflict, _) in zip(again, read(doubted, ((p.a.reading, p.b.reading) for p in doubted)), strict=True):
        odds[n][0] = min(odds[n][0], conflict + CONTEXT_SLACK)
    for pair, row in zip(pairs, odds, strict=True):
        if row[1] >= ONE_SLOT and pair.one_number_changed:  # the model lets a server listen on two ports
            row[0] = max(row[0], 3 * (row[1] - ONE_SLOT))
    return [_verdict(pair, *row) for pair, row in zip(pairs, odds, strict=True)]


def _prior(pair: Pair) -> float:
    """Log odds to add to the model's, which saw no chance matches and judges a bare answer like a sentence."""
    fragment = not (pair.a.has_verb and pair.b.has_verb)
    chance = (_crowding(pair) + (0 if pair.has_point else _crowding(pair) ** 0.5 / 2)) * (1 - pair.likeness**2)
    return PROMISE_WEIGHT * (min(_promise(pair), 1.6) - USUAL_PROMISE) - DOUBT * chance - FRAGMENT * fragment


def _verdict(pair: Pair, conflict: float, replaces: float) -> Verdict:
    prior = _prior(pair)
    if pair.of_passages:  # the model finds scraps of one subject to clash, so the wording must match around the point
        prior = min(replaces, 3) / 2 + min(pair.anchor, 2.5) + 2 * pair.likeness - 3.7
    # These count for reporting, and not for removing. The model's second answer is high where two claims fill one slot.
    lenience = 0 if pair.of_passages else min(max(replaces - 2, 0), 1) * (1 - _crowding(pair))
    if pair.speaker in ("user", "assistant") and pair.b.language == "english" and (pair.denied or not pair.rivals):
        lenience += (SHORT_CHAT + (pair.denied and pair.overlap > 0)) * max(1 - 2 * _crowding(pair) ** 0.5, 0)
    strict, confidence = (1 / (1 + math.exp(-conflict - prior - bonus)) for bonus in (0, lenience))
    if pair.of_chunks:
        return Verdict(pair, confidence, strict >= SURE and (not pair.of_passages or pair.likeness >= 0.5))
    return Verdict(pair, confidence, strict >= SURE and replaces >= REPLACES and _covers(pair))


def _own_phrases(text: str, own: Set[str]) -> set[str]:
    """The words, such as "in" and "with", that open the phrases which have no stem but these."""
    _, *parts = cues.PHRASE_OPENING.split(text)
    phrases = zip(parts[::2], map(stems_of, parts[1::2]), strict=True)
    return {opening.lower() for opening, stems in phrases if stems and own >= set(stems)}


def _covers(pair: Pair) -> bool:
    """Whether the wording, too, shows that the side to trust is about all that the other says."""
    breach = pair.speaker == "system" and pair.b.claim.role == "assistant"
    old, new = (pair.b, pair.a) if breach else (pair.a, pair.b)
    changed = [value for rivals in pair.rivals for value in (rivals.a, rivals.b)]
    left = set(stems_of(old.text)) - new.stems - {stem for value in changed for stem in stems_of(value.text)}
    event = is_past(old.clause.verb) and old.clause.subject in (("i",), ("we",))
    return not (
        (old.claim.role == "assistant" and (pair.denied or not pair.rivals))  # a refusal, or a step in its reasoning
        or ("never" in new.words and new.claim.type == "fact")  # it disputes the past, and may itself be the mistake
        or (event and not cues.CHANGE.search(new.source, *new.span))  # it may have happened twice
        or (new.gist != new.text and len(old.stems & new.stems) < 2)  # its pronoun may stand for something else
        or any(value not in changed for value in unmatched(old.values, new.values) if value.kind != "name")
        or _own_phrases(old.text, left) - _own_phrases(new.text, new.stems - old.stems - pair.disputed)
        or old.core != old.text  # the command around the fact still stands
        or len(left) > MOST_LEFT - 2 * _crowding(pair)
    )
