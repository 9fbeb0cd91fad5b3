"""Facts against turns: when each was stated, changed, and lost by a strategy."""

from __future__ import annotations

from collections.abc import Container, Sequence

import plotly.graph_objects as go

from ctxlab.core.replay.fact_history import FactRow, FactState
from ctxlab.dashboard.charts.common import axis, figure, scatter, turn_axis, upright
from ctxlab.dashboard.components.text import escaped, snippet
from ctxlab.dashboard.palette import BLUE, GREY, ORANGE, RED, faded

ROW_PIXELS, MARGIN_PIXELS = 22, 90
COLOURS: dict[FactState, str] = {
    "kept": BLUE,
    "lost": RED,
    "outdated, still sent": ORANGE,
    "outdated, gone": faded(GREY, 0.3),
}
SYMBOLS: dict[FactState, str] = {"lost": "x", "outdated, still sent": "diamond"}  # so that colour is not the only sign


def facts_over_time(turns: Sequence[int], rows: Sequence[FactRow], pinned: Container[int], selected: int) -> go.Figure:
    """One line of marks for each row, at the height of its position. `pinned` holds the indices of messages."""
    traces = []
    for state, colour in COLOURS.items():
        marks = [
            (turn, position, f"{escaped(snippet(fact.text, 110))}<br>Message {fact.index}, {fact.kind}: {state}")
            for position, (fact, states) in enumerate(rows)
            for turn, found in zip(turns, states, strict=True)
            if found == state
        ]
        if marks:
            x, y, texts = zip(*marks, strict=True)
            marker = {"color": colour, "size": 9, "symbol": SYMBOLS.get(state, "square")}
            steady = {"marker": {"opacity": 1}}
            hover = {"hoverinfo": None, "hovertemplate": "%{text} at turn %{x}<extra></extra>", "text": texts}
            traces.append(scatter(state, x, y, "markers", marker=marker, selected=steady, unselected=steady, **hover))
    labels = [f"{'Pinned: ' * (fact.index in pinned)}{escaped(snippet(fact.text, 52))}" for fact, _ in rows]
    ticks = {"tickvals": list(range(len(rows))), "ticktext": labels, "automargin": True}
    return figure(
        traces,
        MARGIN_PIXELS + ROW_PIXELS * len(rows),
        shapes=[upright(selected, {"color": faded(GREY, 0.35), "width": 9}, layer="below")],
        showlegend=True,
        hovermode="closest",
        xaxis=turn_axis(turns[-1]),
        yaxis=axis("", range=[len(rows) - 0.5, -0.5], **ticks),
    )
