"""Where the money went."""

from __future__ import annotations

from collections.abc import Sequence

import plotly.graph_objects as go

from ctxlab.core.billing.ledger import CostGroup, Spend
from ctxlab.core.billing.report import CostReport
from ctxlab.core.text.wording import percent
from ctxlab.dashboard.charts.common import Trace, axis, figure
from ctxlab.dashboard.components.text import escaped
from ctxlab.dashboard.palette import BLUE, GREEN, GREY, ORANGE

LABEL_LENGTH = 36
BAR_HEIGHT = 26


def spend_by_day(days: Sequence[Spend]) -> go.Figure:
    traces: list[Trace] = []
    for name, field, colour in (
        ("input", "input_usd", BLUE),
        ("output", "output_usd", GREEN),
        ("estimated", "estimated_usd", GREY),
    ):
        if any(usd := [getattr(day, field) for day in days]):
            bars = {"x": [day.name for day in days], "y": usd, "marker": {"color": colour}}
            traces.append({"type": "bar", "name": name, "hovertemplate": "%{y:$,.2f}", **bars})
    return figure(
        traces,
        260,
        barmode="stack",
        hovermode="x unified",
        showlegend=True,
        xaxis=axis("Day", showgrid=False, type="date" if len(days) > 7 else "category"),
        yaxis=axis("Spend", tickprefix="$", exponentformat="none"),
    )


def carried(groups: Sequence[CostGroup], report: CostReport, chosen: int) -> go.Figure:
    """One bar for each, at its position in `groups`."""
    input_usd = sum(kind.usd for kind in report.by_kind)
    positions = list(range(len(groups)))
    unchanged = {"marker": {"opacity": 1}}
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [group.usd for group in groups],
        "y": positions,
        "text": [f"{report.marked(group.usd)} · {percent(group.usd / input_usd)}" for group in groups],
        "textposition": "outside",
        "hovertext": [escaped(group.name) for group in groups],
        "hoverinfo": "text",
        "marker": {"color": [ORANGE if position == chosen else BLUE for position in positions]},
        "selected": unchanged,
        "unselected": unchanged,
    }
    labels = [
        escaped(group.name if len(group.name) <= LABEL_LENGTH else f"…{group.name[1 - LABEL_LENGTH :]}")
        for group in groups
    ]
    return figure(
        [bars],
        60 + BAR_HEIGHT * len(groups),
        margin={"l": 8, "r": 8, "t": 4, "b": 42},
        xaxis=axis("Input cost", tickprefix="$", exponentformat="none", range=[0, 1.4 * groups[0].usd]),
        yaxis=axis("", tickvals=positions, ticktext=labels, autorange="reversed", automargin=True, showgrid=False),
    )
