"""When each of a chat's facts was stated, changed, and lost by a strategy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ctxlab.core.facts import Fact
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.replay.recall import ContextText
from ctxlab.core.replay.timeline import Timeline

FactState = Literal["kept", "lost", "outdated, still sent", "outdated, gone"]
MOST_TURNS = 80  # a longer session is looked at in this many evenly spaced turns

_STATES: dict[tuple[bool, bool], FactState] = {  # by whether it is outdated, and whether it is sent
    (False, True): "kept",
    (False, False): "lost",
    (True, True): "outdated, still sent",
    (True, False): "outdated, gone",
}


class FactRow(NamedTuple):
    fact: Fact
    states: list[FactState | None]  # at each of the history's turns; None before it was stated


class FactHistory(NamedTuple):
    turns: list[int]
    rows: list[FactRow]  # in the order of their statement, but each followed by what replaced it


def fact_history(timeline: Timeline, facts: Sequence[Fact], progress: Progress = no_progress) -> FactHistory:
    """Follow facts through a replay.

    Args:
        timeline: The replay of a strategy.
        facts: Those of the session's messages, with their replacements.
        progress: Is told of each turn.
    """
    count = len(timeline.replay.turns)
    turns = sorted({-(-count * step // MOST_TURNS) for step in range(1, MOST_TURNS + 1)} - {0})
    rows = [FactRow(fact, []) for fact in _by_subject(facts)]
    for done, turn in enumerate(turns):
        progress("Following facts", done, len(turns))
        reply = timeline.replay.turns[turn - 1].index
        text = ContextText(sent for message in timeline.history(turn) for sent in timeline.entry(message, turn).sent)
        for fact, states in rows:
            outdated = fact.replaced_by is not None and fact.replaced_by.index < reply
            states.append(_STATES[outdated, text.holds(fact.text)] if fact.index < reply else None)
    return FactHistory(turns, [row for row in rows if any(row.states)])


def _by_subject(facts: Sequence[Fact]) -> list[Fact]:
    subjects: dict[tuple[int, int], list[Fact]] = {}
    for fact in facts:
        newest = fact
        while newest.replaced_by is not None:
            newest = newest.replaced_by
        subjects.setdefault((newest.index, newest.start), []).append(fact)
    return [fact for subject in subjects.values() for fact in subject]
