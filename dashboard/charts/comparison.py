"""Strategies side by side."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import plotly.graph_objects as go

from ctxlab.core.replay.comparison import Outcome
from ctxlab.core.replay.results import Summary
from ctxlab.core.text.wording import percent, times
from ctxlab.dashboard.charts.common import (
    DOTTED,
    Trace,
    axis,
    figure,
    line_styles,
    scatter,
    thinned,
    turn_axis,
    upright,
)
from ctxlab.dashboard.components.text import escaped
from ctxlab.dashboard.palette import GREY, strategy_colour, strategy_name

HEIGHT = 330
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")


def tokens_by_turn(outcomes: Sequence[Outcome]) -> go.Figure:
    return _by_turn(outcomes, [outcome.tokens for outcome in outcomes], axis("Tokens sent", rangemode="tozero"), ",.0f")


def cost_by_turn(outcomes: Sequence[Outcome]) -> go.Figure:
    series = [list(accumulate(outcome.costs)) for outcome in outcomes]
    return _by_turn(outcomes, series, axis("Cumulative cost", rangemode="tozero", tickformat="$,~r"), "$,.3f")


def _by_turn(
    outcomes: Sequence[Outcome], series: Sequence[Sequence[float]], yaxis: dict[str, Any], number: str
) -> go.Figure:
    """A cross marks each turn on which the strategy's own edit broke the cache."""
    styles = line_styles([outcome.summary.strategy for outcome in outcomes])
    traces: list[Trace] = []
    for outcome, values in zip(outcomes, series, strict=True):
        spec, shown = outcome.summary.strategy, thinned(len(values))
        name, style = escaped(spec), styles[spec]
        x, y = [at + 1 for at in shown], [values[at] for at in shown]
        hover = {"hoverinfo": "all", "hovertemplate": f"%{{y:{number}}}"}
        traces.append(scatter(name, x, y, "lines", legendgroup=name, line=style, **hover))
        breaks = [at for at, cause in enumerate(outcome.cache_breaks) if cause == "edit"]
        breaks = [breaks[at] for at in thinned(len(breaks), 80)]
        x, y = [at + 1 for at in breaks], [values[at] for at in breaks]
        cross = {"symbol": "x", "size": 7, "color": style["color"]}
        traces.append(scatter(name, x, y, "markers", legendgroup=name, marker=cross, showlegend=False))
    return figure(
        traces,
        HEIGHT,
        hovermode="x unified",
        hoverlabel={"namelength": -1},
        showlegend=True,
        xaxis=turn_axis(len(series[0])),
        yaxis=yaxis,
    )


def cost_against_recall(summaries: Sequence[Summary], frontier: Sequence[Summary] = ()) -> go.Figure:
    return _recall_against("relative_net_cost", "Net cost against no pruning", summaries, frontier)


def kept_against_tokens(summaries: Sequence[Summary]) -> go.Figure:
    return _recall_against("relative_tokens", "Tokens against no pruning", summaries, ())


def _recall_against(field: str, title: str, summaries: Sequence[Summary], frontier: Sequence[Summary]) -> go.Figure:
    """One point for each spec. With a frontier there are many, so the legend names strategies instead."""
    groups: dict[str, list[Summary]] = {}
    for summary in summaries:
        groups.setdefault(strategy_name(summary.strategy) if frontier else summary.strategy, []).append(summary)
    traces: list[Trace] = []
    if frontier:
        traces.append(_points("frontier", field, frontier, "lines", line={"color": GREY, "width": 1}))
    for at, (name, group) in enumerate(groups.items()):
        marker = {"size": 9 if frontier else 13, "color": strategy_colour(name), "symbol": SYMBOLS[at % len(SYMBOLS)]}
        traces.append(
            _points(escaped(name), field, group, "markers", marker=marker, cliponaxis=False, hoverinfo="text")
        )
    counted = list(summaries[0].recalls) if summaries else []
    kept = {"questions": "Questions answerable", "facts": "Current facts kept"}.get(
        "".join(counted), "The lowest recall"
    )
    return figure(
        traces,
        HEIGHT,
        shapes=[upright(1, DOTTED)],
        showlegend=True,
        xaxis=axis(title, ticksuffix="×"),
        yaxis=axis(kept, tickformat=".1~%"),
    )


def _points(name: str, field: str, summaries: Sequence[Summary], mode: str, **more: Any) -> Trace:
    texts = [
        f"{escaped(s.strategy)}<br>tokens {times(s.relative_tokens)}, net cost {times(s.relative_net_cost)}, "
        f"recall {percent(s.recall)}"
        for s in summaries
    ]
    ratios, recalls = [getattr(summary, field) for summary in summaries], [summary.recall for summary in summaries]
    return scatter(name, ratios, recalls, mode, hovertext=texts, **more)
