"""Where the money went."""

from __future__ import annotations

from collections.abc import Sequence

import plotly.graph_objects as go

from ctxlab.core.billing.ledger import CostGroup, Spend
from ctxlab.core.text.wording import dollars, percent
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
        xaxis=axis("Day (UTC)", showgrid=False, type="date" if len(days) > 7 else "category"),
        yaxis=axis("Spend", tickprefix="$"),
    )


def carried(loads: Sequence[CostGroup], input_usd: float, chosen: int) -> go.Figure:
    """One bar for each, at its position in `loads`."""
    positions = list(range(len(loads)))
    unchanged = {"marker": {"opacity": 1}}
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [load.usd for load in loads],
        "y": positions,
        "text": [f"{dollars(load.usd)} · {percent(load.usd / input_usd)}" for load in loads],
        "textposition": "outside",
        "hovertext": [escaped(load.name) for load in loads],
        "hoverinfo": "text",
        "marker": {"color": [ORANGE if position == chosen else BLUE for position in positions]},
        "selected": unchanged,
        "unselected": unchanged,
    }
    labels = [
        escaped(load.name if len(load.name) <= LABEL_LENGTH else f"…{load.name[1 - LABEL_LENGTH :]}") for load in loads
    ]
    return figure(
        [bars],
        60 + BAR_HEIGHT * len(loads),
        margin={"l": 8, "r": 8, "t": 4, "b": 42},
        xaxis=axis("Input cost", tickprefix="$", range=[0, 1.4 * loads[0].usd]),
        yaxis=axis("", tickvals=positions, ticktext=labels, autorange="reversed", automargin=True, showgrid=False),
    )
