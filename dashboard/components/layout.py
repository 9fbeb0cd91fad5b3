"""Arrangements that several pages share."""

from __future__ import annotations

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ctxlab.dashboard.components.text import Tone, note


def heading(title: str, help: str | None = None) -> None:
    st.subheader(title, anchor=False, help=help)


def side_by_side(wrap: bool = True) -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center", wrap=wrap)


def readable(key: str) -> DeltaGenerator:
    """For the start of a row, in which it keeps a readable width and what follows wraps."""
    return st.container(gap=None, key=f"readable-{key}")


def title(text: str, below: str, tone: Tone = "heading") -> None:
    with readable(tone):
        note(text, tone)
        note(below, "muted")
