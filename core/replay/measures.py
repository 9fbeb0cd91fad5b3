"""The measures of a replay as they are shown, so that the CLI, the pages and the exports word them alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ctxlab.core.replay.results import Summary
from ctxlab.core.text.wording import dollars, percent, times


class Measure(NamedTuple):
    label: str
    help: str
    show: Callable[[Summary], str]
    field: str = ""  # of `Summary`, where its median over sessions is worth showing too


def _cost(summary: Summary, usd: float, ratio: float | None) -> str:
    return f"{'~' if summary.simulated_sessions else ''}{dollars(usd)} ({times(ratio)})"


MEASURES = (
    Measure(
        "Tokens",
        "Prompt tokens over all turns, and against no pruning. ~ marks an estimate, for a log without usage.",
        lambda s: f"{'~' * bool(s.estimated_sessions)}{s.tokens:,} ({times(s.relative_tokens)})",
        "relative_tokens",
    ),
    Measure(
        "Cost",
        "Input cost after prompt caching, with the strategy's own model calls. ~ marks a simulated bill.",
        lambda s: _cost(s, s.cost_usd, s.relative_cost),
        "relative_cost",
    ),
    Measure(
        "Net cost",
        "The cost if the agent first read again whatever a reply needed and the strategy had cut.",
        lambda s: "n/a" if s.relative_net_cost is None else _cost(s, s.net_cost_usd, s.relative_net_cost),
        "relative_net_cost",
    ),
    Measure("Peak", "The largest single prompt, in tokens.", lambda s: f"{s.peak_tokens:,}"),
    Measure(
        "Literal recall",
        "Of the identifiers, paths and numbers that replies took from their history, the share still in the context.",
        lambda s: percent(s.literal_recall),
        "literal_recall",
    ),
    Measure(
        "Line recall",
        "Of the whole lines that replies quoted from their history, the share still in the context.",
        lambda s: percent(s.line_recall),
        "line_recall",
    ),
    Measure(
        "Instructions kept",
        "The share of the messages typed by a person that are still there in full, over all turns.",
        lambda s: percent(s.instructions_kept),
    ),
    Measure("Cache breaks", "Turns on which an edit changed the cached prefix.", lambda s: f"{s.cache_breaks:,}"),
    Measure(
        "Invalid turns",
        "Requests that a provider would refuse, apart from faults that the recording already had.",
        lambda s: f"{s.invalid_turns:,}",
    ),
)
