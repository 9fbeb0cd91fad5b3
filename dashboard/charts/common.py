"""What all charts share: axes, traces, layout, and drawing a figure on the page."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

# Plotly uses these two if it finds them among the loaded modules, and fails if a thread that is loading a model has
# them half imported. Importing them here waits for that thread.
import pandas  # noqa: F401
import PIL.Image  # noqa: F401
import plotly.graph_objects as go
import streamlit as st

from ctxlab.dashboard.palette import GREY, strategy_colour, strategy_name

MAX_POINTS = 300  # more than a chart can show apart, and few enough that a long session draws as fast as a short one
GRID = "rgba(140,140,140,0.22)"
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
DOTTED = {"color": GREY, "width": 1, "dash": "dot"}
Trace = dict[str, Any]  # a trace or a shape, as Plotly takes it


def thinned(count: int, limit: int = MAX_POINTS) -> list[int]:
    """Evenly spaced positions, with the first and the last."""
    if count <= limit:
        return list(range(count))
    return [round(step * (count - 1) / (limit - 1)) for step in range(limit)]


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "font": {"size": 12}},
        "gridcolor": GRID,
        "zeroline": False,
        "fixedrange": True,
        **more,
    }


def turn_axis(turns: int, **more: Any) -> dict[str, Any]:
    ticks = {"dtick": 1} if turns <= 12 else {}
    return axis("Turn", range=[0.5, turns + 0.5], showgrid=False, **ticks, **more)


def scatter(name: str, x: Sequence[Any], y: Sequence[Any], mode: str, **more: Any) -> Trace:
    return {"type": "scatter", "name": name, "x": x, "y": y, "mode": mode, "hoverinfo": "skip", **more}


def upright(x: float, line: dict[str, Any], **more: Any) -> Trace:
    """A line of the chart's full height."""
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line, **more}


def figure(traces: list[Trace], height: int, **layout: Any) -> go.Figure:
    legend = {"orientation": "h", "yref": "container", "yanchor": "top", "y": 1, "x": 0, "traceorder": "normal"}
    base = {"height": height, "margin": {"l": 64, "r": 16, "t": 34, "b": 42}, "legend": legend, "template": "none"}
    clear = dict.fromkeys(("plot_bgcolor", "paper_bgcolor"), "rgba(0,0,0,0)")
    return go.Figure({"data": traces, "layout": {**base, **clear, **layout}})


def line_styles(specs: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Specs of one strategy share its colour, and differ in their dashes."""
    names = [strategy_name(spec) for spec in specs]
    return {
        spec: {"color": strategy_colour(spec), "width": 2, "dash": DASHES[names[:at].count(names[at]) % len(DASHES)]}
        for at, spec in enumerate(specs)
    }


CONFIG = {"displayModeBar": False}


def chart(
    figure: go.Figure, key: str, description: str, on_click: Callable[[float], None] | None = None, along: str = "x"
) -> None:
    """`on_click` gets where, along that axis, the point that the user clicked lies."""

    def clicked() -> None:
        if on_click and (points := st.session_state[key].selection.points):
            on_click(points[0][along])

    if on_click is None:
        st.plotly_chart(figure, key=key, config=CONFIG, alt=description)
    else:
        st.plotly_chart(figure, key=key, config=CONFIG, alt=description, on_select=clicked, selection_mode="points")
