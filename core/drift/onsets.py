"""Finds lasting departures.

Alignment alone cannot: on-task coding replies fall as low as 0.2, while a retail chat spliced onto an airline chat
stays near 0.45. What tells them apart is whether the session's vocabulary, tool calls and results included, carries on.
The limits below were set on the fit sessions of benchmarks/findings.py, between the lowest value of any single-task
session and the ninth decile of the splices.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxlab.core.drift.report import DriftSettings
from ctxlab.core.drift.terms import Terms, Vocabulary
from ctxlab.core.drift.turns import Turn

OVERLAP = 0.25  # above it, a stretch speaks the session's language whatever its alignment
CONTINUITY = 0.42  # under it, the recurring terms have been replaced
NEARBY = 0.25  # replaced terms count up to this far above the alignment threshold
RECOVERY_GAIN = 0.1  # how far above the departure's alignment a reply must climb to be back
RECOVERY_TURNS = 2
LONGEST_STRETCH = 40  # turns; bounds the work where most replies cannot be measured


class Span(NamedTuple):
    """A departure, as positions in the list of turns."""

    start: int
    recovery: int | None


def find_spans(turns: Sequence[Turn], opening: int, given: list[Terms], settings: DriftSettings) -> list[Span]:
    """`given` holds the terms of the anchors. Turns inside a departure never become part of the session's subject."""
    known = Vocabulary([*given, *_terms(turns[:opening])])
    spans = []
    at = opening
    while at < len(turns):
        stretch = _stretch(turns, at, settings.min_replies)
        if stretch and _departs(stretch, known, settings.threshold):
            start = at + _first_away(stretch, known, settings.threshold)
            # A stretch that only ends in a departure is judged again from there, so that it must still last.
            if start == at:
                recovery = _recovery(turns, start, len(stretch), known, settings.threshold)
                spans.append(Span(start, recovery))
                at = len(turns) if recovery is None else recovery
                continue
        known.add(turns[at].terms)
        at += 1
    return spans


def mean_alignment(turns: Sequence[Turn]) -> float:
    return sum(turn.alignment * turn.weight for turn in turns) / sum(turn.weight for turn in turns)


def _terms(turns: Sequence[Turn]) -> list[Terms]:
    return [terms for turn in turns for terms in turn.terms]


def _stretch(turns: Sequence[Turn], start: int, replies: int) -> Sequence[Turn]:
    """The shortest run from `start` that is long enough to be a departure; empty if there is none."""
    weight = 0.0
    for end, turn in enumerate(turns[start : start + max(LONGEST_STRETCH, 4 * replies)], start + 1):
        weight += turn.weight
        if weight >= replies:
            return turns[start:end]
    return ()


def _departs(stretch: Sequence[Turn], known: Vocabulary, threshold: float) -> bool:
    alignment = mean_alignment(stretch)
    if alignment >= threshold + NEARBY or any(turn.anchor and turn.alignment >= threshold for turn in stretch):
        return False
    vocabulary = Vocabulary(_terms(stretch))
    if known.overlap(vocabulary) >= OVERLAP:
        return False
    if alignment < threshold:
        # One or two replies far away must not drag down a reply that is plainly back.
        return all(turn.alignment < threshold + RECOVERY_GAIN for turn in stretch if turn.weight == 1)
    return known.continuity(vocabulary) < CONTINUITY


def _first_away(stretch: Sequence[Turn], known: Vocabulary, threshold: float) -> int:
    """0 if the first turn belongs with the rest of the stretch rather than with what came before; else 1."""
    first = stretch[0]
    if not first.weight:
        return 1
    own, rest = Vocabulary(first.terms), Vocabulary(_terms(stretch[1:]))
    back, ahead = known.overlap(own), rest.overlap(own)
    return int(not (ahead > back or (first.alignment < threshold and back < OVERLAP / 2)))


def _recovery(turns: Sequence[Turn], start: int, length: int, known: Vocabulary, threshold: float) -> int | None:
    """The first of `RECOVERY_TURNS` replies in a row that are closer to the session's subject than to the departure's."""
    away = Vocabulary(_terms(turns[start : start + length]))
    floor = max(threshold, mean_alignment(turns[start : start + length]) + RECOVERY_GAIN)
    run: list[int] = []
    for at in range(start + length, len(turns)):
        turn = turns[at]
        own = Vocabulary(turn.terms)
        familiar = known.overlap(own) >= away.overlap(own)
        if (turn.alignment >= floor and (familiar or turn.anchor)) or (familiar and known.overlap(own) >= OVERLAP):
            run += [at] * bool(turn.weight)
            if len(run) == RECOVERY_TURNS:
                return run[0]
        elif turn.weight:
            run = []
            away.add(turn.terms)
    return None
