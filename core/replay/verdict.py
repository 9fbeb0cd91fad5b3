"""A comparison in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxlab.core.replay.results import Summary
from ctxlab.core.text.wording import dollars, percent

RECALL_FLOOR = 0.95  # what a strategy must keep, of needs and of instructions, to be recommended
SAME_COST = 1.05  # strategies this close to the cheapest are told apart by recall: estimates are no finer
NO_SAVING = 0.005  # a change in cost smaller than this rounds to none

CAVEAT = (
    "A replay keeps the recorded replies as they were. The figures say what the model would have been shown, "
    "not what it would have answered."
)


class Verdict(NamedTuple):
    best: str | None
    headline: str
    warnings: list[str]


def _least_kept(summary: Summary) -> float:
    shares = (summary.literal_recall, summary.line_recall, summary.instructions_kept)
    return min((share for share in shares if share is not None), default=1.0)


def keeps_enough(summary: Summary, floor: float) -> bool:
    return not summary.invalid_turns and _least_kept(summary) >= floor


def best_value(summaries: Sequence[Summary]) -> Summary:
    cheapest = min(summary.cost_usd for summary in summaries)
    close = [summary for summary in summaries if summary.cost_usd <= cheapest * SAME_COST]
    return min(close, key=lambda summary: (summary.literals_lost + summary.lines_lost, summary.cost_usd))


def describe(summary: Summary) -> str:
    """The rest of a sentence about a strategy: what it costs and what it keeps."""
    change = (summary.relative_cost or 1) - 1
    cost = (
        "about the same as" if abs(change) < NO_SAVING else f"{abs(change):.0%} {'more' if change > 0 else 'less'} than"
    )
    kept = [
        f"{percent(share)} of the {what}"
        for share, what in ((summary.literal_recall, "literals"), (summary.line_recall, "lines"))
        if share is not None
    ]
    needs = f"keeps {' and '.join(kept)} that replies went on to use" if kept else "no reply quoted its history"
    return f"costs {cost} not pruning, and {needs}"


def notes(summaries: Sequence[Summary]) -> list[str]:
    """What the replays remarked on. A note on single turns comes once for each strategy, not once a session."""
    found: dict[tuple[str, str], str] = {}
    for summary in summaries:
        for note in summary.notes:
            if note.startswith("Turn "):
                found.setdefault((summary.strategy, note.split(":")[1]), f"{summary.strategy}, t{note[1:]}")
            else:
                found.setdefault(("", note), note)
    return list(found.values())


def verdict(summaries: Sequence[Summary]) -> Verdict:
    if not summaries:
        return Verdict(None, "Nothing could be replayed.", [])
    warnings = []
    for summary in summaries:
        if (summary.relative_cost or 1) > 1 + NO_SAVING:
            why = f"its edits break the prompt cache on {summary.cache_breaks:,} of {summary.turns:,} turns"
            if summary.strategy_cost_usd:
                why += f", and its own model calls cost {dollars(summary.strategy_cost_usd)}"
            warnings.append(
                f"{summary.strategy} costs {(summary.relative_cost or 1) - 1:.0%} more than not pruning: {why}."
            )
        if summary.invalid_turns:
            warnings.append(
                f"{summary.strategy} makes {summary.invalid_turns:,} requests that a provider would refuse."
            )
        if summary.instructions_lost:
            warnings.append(
                f"{summary.strategy} keeps only {percent(summary.instructions_kept)} of what a person typed."
            )
    saving = [summary for summary in summaries if (summary.relative_cost or 1) < 1 - NO_SAVING]
    if safe := [summary for summary in saving if keeps_enough(summary, RECALL_FLOOR)]:
        best = best_value(safe)
        return Verdict(best.strategy, f"Ship {best.strategy}. It {describe(best)}.", warnings)
    if saving:
        why = f"every strategy that saves money keeps less than {RECALL_FLOOR:.0%} of the needs or of the instructions"
        if valid := [summary for summary in saving if not summary.invalid_turns]:
            nearest = max(valid, key=_least_kept)
            why += f". The nearest, {nearest.strategy}, {describe(nearest)}"
    elif all(summary.tokens == summary.unpruned_tokens for summary in summaries):
        why = "these strategies find nothing to cut"
    else:
        why = "no strategy here saves money once prompt caching is counted"
    return Verdict("none", f"Do not prune: {why}.", warnings)
