"""Messages against turns: what a strategy had done to each message by each turn."""

from __future__ import annotations

import plotly.graph_objects as go

from ctxlab.core.replay.timeline import Timeline
from ctxlab.dashboard.charts.common import axis, figure, scatter, thinned, turn_axis, upright
from ctxlab.dashboard.palette import FATES, GREY, faded

GRID_SIZE = 100  # a longer session is sampled down to this many turns and messages
# What is gone recedes, so that what survives stands out.
COLOURS = {fate: faded(colour, 0.3 if fate in ("dropped", "compacted") else 1) for fate, colour in FATES.items()}


def survival_map(timeline: Timeline, selected: int) -> go.Figure:
    count = len(timeline.replay.turns)
    turns = [position + 1 for position in thinned(count, GRID_SIZE)]
    indices = thinned(timeline.replay.turns[-1].index, GRID_SIZE)
    fates = timeline.survival(turns, indices)
    names = list(COLOURS)
    scale = [[(at + edge) / len(names), COLOURS[name]] for at, name in enumerate(names) for edge in (0, 1)]
    cells = {
        "type": "heatmap",
        "x": turns,
        "y": indices,
        "colorscale": scale,
        "showscale": False,
        "z": [[None if fate is None else names.index(fate) for fate in row] for row in fates],
        "zmin": -0.5,
        "zmax": len(names) - 0.5,
        "hoverinfo": "skip",
    }
    # A heatmap cannot be selected, so an unseen point in each cell takes the clicks.
    points = [
        (turn, index, fate)
        for index, row in zip(indices, fates, strict=True)
        for turn, fate in zip(turns, row, strict=True)
        if fate
    ]
    x, y, texts = zip(*points, strict=True) if points else ((), (), ())
    clear = {"marker": {"opacity": 0}}
    hover = {"hoverinfo": None, "hovertemplate": "Message %{y} at turn %{x}: %{text}<extra></extra>", "text": texts}
    targets = scatter("cells", x, y, "markers", showlegend=False, selected=clear, unselected=clear, **clear, **hover)
    present = {fate for row in fates for fate in row}
    legend = [
        scatter(name, [None], [None], "markers", marker={"color": colour, "symbol": "square", "size": 11})
        for name, colour in COLOURS.items()
        if name in present
    ]
    return figure(
        [cells, targets, *legend],
        400,
        shapes=[upright(selected, {"color": GREY, "width": 2})],
        showlegend=True,
        hovermode="closest",
        hoverdistance=-1,
        xaxis=turn_axis(count),
        yaxis=axis("Message", autorange="reversed", showgrid=False),
    )
