"""The outcome of a widget's callback, shown beside the widget. Callbacks run before the page is drawn."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from ctxlab.core.errors import CtxlabError
from ctxlab.dashboard.components.text import Tone, note


@contextmanager
def keeping_error(key: str, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except CtxlabError as error:
        tell(key, f"{prefix}{error}", "error")


def tell(key: str, text: str, tone: Tone = "info") -> None:
    st.session_state[f"{key}-outcome"] = text, tone


def show_error(key: str) -> None:
    """Or whatever else the callback had to `tell`."""
    if outcome := st.session_state.pop(f"{key}-outcome", None):
        note(*outcome)
