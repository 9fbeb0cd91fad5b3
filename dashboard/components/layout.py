"""Arrangements that several pages share."""

from __future__ import annotations

from collections.abc import Callable

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ctxlab.dashboard.components.text import note


def heading(title: str, help: str | None = None) -> None:
    st.subheader(title, anchor=False, help=help)


def side_by_side(wrap: bool = True) -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center", wrap=wrap)


def saved_row(name: str, reopen: Callable[[], None], delete: Callable[[str], None], is_open: bool = False) -> None:
    """Its buttons are keyed by name. Keyed by position, a double click would act on the next row too."""
    with side_by_side(wrap=False):
        note(name)
        st.button("Reopen", key=f"reopen-{name}", disabled=is_open, on_click=reopen)
        st.button("Delete", key=f"delete-saved-{name}", type="tertiary", on_click=delete, args=(name,))
