"""Draws a Plotly figure."""

from __future__ import annotations

from collections.abc import Callable

import plotly.graph_objects as go
import streamlit as st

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
