"""Is it getting better? Spend, context size and findings by week, against the period before."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import streamlit as st

from ctxlab.core.text.wording import count, dollars
from ctxlab.dashboard import navigation
from ctxlab.dashboard.charts.common import axis, chart, figure
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import note
from ctxlab.dashboard.palette import BLUE, GREEN, ORANGE, PINK, RED
from ctxlab.dashboard.shared.filtering import set_period
from ctxlab.storage.trends import PeriodFigures, Trends

MOST_TICKS = 8


class Trend(NamedTuple):
    label: str
    colour: str
    order: str  # how the sessions behind a point are sorted
    parts: Callable[[PeriodFigures], tuple[float, float]]  # a sum, and what it is divided by

    def value(self, figures: PeriodFigures) -> float | None:
        """None where nothing was measured, which must not read as zero."""
        total, measured = self.parts(figures)
        return total / measured if measured else None

    def shown(self, figures: PeriodFigures) -> str:
        if (value := self.value(figures)) is None:
            return "not checked" if figures.sessions and self.order not in ("cost", "tokens") else "–"
        if self.order == "cost":
            return dollars(value, figures.certainty)
        return f"{value:,.0f}" if self.order == "tokens" else f"{value:.2f}"


TRENDS = {
    "spend": Trend("Spend", BLUE, "cost", lambda f: (f.usd, bool(f.usd or f.sessions))),
    "context": Trend("Context tokens a turn", GREEN, "tokens", lambda f: (f.context_tokens, f.turns)),
    "drift": Trend("Drift onsets a session", RED, "worst", lambda f: (f.onsets, f.drift_checked)),
    "conflicts": Trend("Contradictions a session", PINK, "conflicts", lambda f: (f.conflicts, f.conflicts_checked)),
    "trouble": Trend("Trouble a session", ORANGE, "trouble", lambda f: (f.trouble, f.trouble_checked)),
}


def trends(found: Trends | None) -> None:
    """Draw nothing for a lone session, which has no trend."""
    if found is None or not found.weeks or found.now.sessions + found.before.sessions < 2:
        return
    name = navigation.choice("trend", list(TRENDS))
    rows = [
        Row(key, [Cell(one.label), one.shown(found.now), one.shown(found.before), _change(one, found)], key == name)
        for key, one in TRENDS.items()
    ]
    columns = [Column("Trend", "wide", "Findings count the checked sessions only.")]
    columns += [Column(label, "right") for label in ("Now", "Before", "Change")]
    left, right = st.columns([2, 3], gap="medium")
    with left:
        table("Trends", columns, rows, opens=True, on_event=lambda event: navigation.put("trend", event.id))
        note(_what_is_compared(found), "muted")
    with right:
        _by_week(TRENDS[name], found)


def _what_is_compared(found: Trends) -> str:
    now = f"{found.now_since} to {found.until}"
    if found.now_since > found.since:
        return f"Now is the second half of the period, {now}. Before is the first half, from {found.since}."
    return f"Now is {now}. Before is the {count((found.until - found.since).days + 1, 'day')} before that."


def _change(trend: Trend, found: Trends) -> str:
    now, before = trend.value(found.now), trend.value(found.before)
    return f"{now / before - 1:+,.0%}" if before and now is not None else "–"


def _by_week(trend: Trend, found: Trends) -> None:
    mondays = list(found.weeks)

    def open_week(position: float) -> None:
        monday = mondays[min(round(position), len(mondays) - 1)]
        since, until = max(monday, found.since), min(monday + timedelta(6), found.until)
        set_period(since, until, sort=trend.order, direction=None, q=None)

    positions = list(range(len(mondays)))
    bars = {
        "type": "bar",
        "x": positions,
        "y": [trend.value(week) for week in found.weeks.values()],
        "hovertext": [f"Week of {monday}: {trend.shown(week)}" for monday, week in found.weeks.items()],
        "hoverinfo": "text",
        "marker": {"color": trend.colour},
        "width": min(0.8, 0.15 * len(mondays)),
    }
    ticks = positions[:: -(-len(positions) // MOST_TICKS)]
    labels = [f"{mondays[at]:%b} {mondays[at].day}" for at in ticks]
    weeks = axis("Week. Click one for its sessions.", tickvals=ticks, ticktext=labels, range=[-0.5, len(mondays) - 0.5])
    money = {"tickprefix": "$", "exponentformat": "none"} if trend.order == "cost" else {}
    layout = {"xaxis": {**weeks, "showgrid": False}, "yaxis": axis(trend.label, rangemode="tozero", **money)}
    drawn = figure([bars], 230, margin={"l": 64, "r": 8, "t": 8, "b": 46}, **layout)
    chart(drawn, f"trend-{trend.order}-{found.since}-{found.until}", f"{trend.label}, by week", open_week)
