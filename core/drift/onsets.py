"""Finds lasting departures.

Alignment alone cannot: on-task coding replies fall as low as 0.2, while a retail chat spliced onto an airline chat
stays near 0.45. What tells them apart is whether the session's vocabulary, tool calls and results included, carries on.
The limits below were set on the sessions of benchmarks/findings_drift.py, between the lowest value of any
single-task session and the ninth decile of the splices.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxlab.core.drift.report import DriftSettings
from ctxlab.core.drift.terms import Terms, Vocabulary
from ctxlab.core.drift.turns import DriftTurn

OVERLAP = 0.25  # above it, a stretch speaks the session's language whatever its alignment
CONTINUITY = 0.42  # under it, the recurring terms have been replaced
NEARBY = 0.25  # replaced terms count up to this far above the alignment threshold
ESTABLISHED = 150  # pairs of messages that share a term; a younger session has no settled vocabulary to lose
FRESH, FRESH_TERMS = 0.5, 3  # a turn is on a new subject if this share of its terms, and this many, are new
RECOVERY_GAIN = 0.1  # how far above the departure's alignment a reply must climb to be back
RECOVERY_TURNS = 2
LONGEST_STRETCH = 40  # turns; bounds the work where most replies cannot be measured


class Excursion(NamedTuple):
    """A departure, as positions in the list of turns."""

    start: int
    recovery: int | None


def find_excursions(
    turns: Sequence[DriftTurn], opening: int, given: list[Terms], settings: DriftSettings
) -> list[Excursion]:
    """`given` holds the terms of the anchors. Turns inside a departure never become part of the session's subject."""
    known = Vocabulary([*given, *_terms(turns[:opening])])
    excursions = []
    at = opening
    while at < len(turns):
        stretch = _stretch(turns, at, settings.min_replies)
        if not stretch or not _departs(stretch, known, settings.threshold):
            known.add(turns[at].terms)
        elif _starts_away(stretch, known, settings.threshold):
            excursions.append(Excursion(at, _recovery(turns, at, len(stretch), known, settings.threshold)))
            at = (excursions[-1].recovery or len(turns)) - 1
        at += 1
    return excursions


def mean_alignment(turns: Sequence[DriftTurn]) -> float:
    return sum(turn.alignment * turn.weight for turn in turns) / sum(turn.weight for turn in turns)


def _terms(turns: Sequence[DriftTurn]) -> list[Terms]:
    return [terms for turn in turns for terms in turn.terms]


def _stretch(turns: Sequence[DriftTurn], start: int, replies: int) -> Sequence[DriftTurn]:
    """The shortest run from `start` that is long enough to be a departure; empty if there is none."""
    weight = 0.0
    for end, turn in enumerate(turns[start : start + max(LONGEST_STRETCH, 4 * replies)], start + 1):
        weight += turn.weight
        if weight >= replies:
            return turns[start:end]
    return ()


def _departs(stretch: Sequence[DriftTurn], known: Vocabulary, threshold: float) -> bool:
    alignment = mean_alignment(stretch)
    if alignment >= threshold + NEARBY or any(turn.anchor and turn.alignment >= threshold for turn in stretch):
        return False
    vocabulary = Vocabulary(_terms(stretch))
    if known.overlap(vocabulary) >= OVERLAP:
        return False
    if any(_is_back(turn, stretch, known, threshold) for turn in stretch[1:]):
        return False
    return alignment < threshold or (known.repeats >= ESTABLISHED and known.continuity(vocabulary) < CONTINUITY)


def _is_back(turn: DriftTurn, stretch: Sequence[DriftTurn], known: Vocabulary, threshold: float) -> bool:
    """Whether a reply interrupts the stretch by being plainly on the subject."""
    if turn.weight < 1 or turn.alignment < threshold + RECOVERY_GAIN:
        return False
    own, others = Vocabulary(turn.terms), Vocabulary(_terms([other for other in stretch if other is not turn]))
    return known.overlap(own) > others.overlap(own)


def _starts_away(stretch: Sequence[DriftTurn], known: Vocabulary, threshold: float) -> bool:
    """Whether the first turn is part of the departure, rather than the last one on the subject."""
    first = stretch[0]
    if not first.weight:
        return False
    own, ending = Vocabulary(first.terms), Vocabulary(_terms(stretch[len(stretch) // 2 :]))
    fresh = [term for term in own.counts if term not in known.counts]
    if ending.overlap(own) > known.overlap(own) and any(term in ending.counts for term in fresh):
        return True
    return first.weight == 1 and first.alignment < threshold and len(fresh) >= max(FRESH_TERMS, FRESH * len(own.counts))


def _recovery(turns: Sequence[DriftTurn], start: int, length: int, known: Vocabulary, threshold: float) -> int | None:
    """The first of `RECOVERY_TURNS` replies in a row that are nearer the session's subject than the departure's."""
    away = Vocabulary(_terms(turns[start : start + length]))
    floor = max(threshold, mean_alignment(turns[start : start + length]) + RECOVERY_GAIN)
    run: list[int] = []
    for at in range(start + length, len(turns)):
        turn = turns[at]
        own = Vocabulary(turn.terms)
        familiar = known.overlap(own) >= away.overlap(own)
        if (turn.alignment >= floor and (familiar or turn.anchor)) or (familiar and known.overlap(own) >= OVERLAP):
            if turn.weight:
                run.append(at)
            if len(run) == RECOVERY_TURNS:
                return run[0]
        elif turn.weight:
            run = []
            away.add(turn.terms)
    return None
