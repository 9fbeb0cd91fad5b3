"""An error in a widget's callback, shown beside the widget. Callbacks run before the page is drawn."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from ctxlab.core.errors import CtxlabError
from ctxlab.dashboard.components.text import note


@contextmanager
def keeping_error(key: str) -> Iterator[None]:
    try:
        yield
    except CtxlabError as error:
        st.session_state[f"{key}-error"] = str(error)


def show_error(key: str) -> None:
    if error := st.session_state.pop(f"{key}-error", None):
        note(error, "error")
