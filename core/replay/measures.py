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


MEASURES = (
    Measure(
        "Tokens",
        "Prompt tokens over all turns, and against no pruning. ~ marks an estimate that no recorded usage calibrates.",
        lambda s: f"{'~' * bool(s.estimated_sessions)}{s.tokens:,} ({times(s.relative_tokens)})",
        "relative_tokens",
    ),
    Measure(
        "Cost",
        "Input cost after prompt caching, with the strategy's own model calls. Replies cost the same either way.",
        lambda s: f"{dollars(s.cost_usd)} ({times(s.relative_cost)})",
        "relative_cost",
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
