"""The outcome of a widget's callback, shown beside the widget. Callbacks run before the page is drawn."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from ctxlab.core.errors import CtxlabError
from ctxlab.dashboard.components.text import Tone, note

PAGE = "page"  # the key of what is shown at the top of any page


@contextmanager
def keeping_error(key: str, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except CtxlabError as error:
        tell(key, f"{prefix}{error}", "error")


def guarded(callback: Callable[..., object]) -> Callable[..., None]:
    """For a callback that writes, and has no place of its own for an error. The store may be locked or changed."""

    def call(*arguments: object) -> None:
        with keeping_error(PAGE, "That was not done. "):
            callback(*arguments)

    return call


def tell(key: str, text: str, tone: Tone = "info") -> None:
    st.session_state[f"{key}-outcome"] = text, tone


def show_error(key: str) -> None:
    """Show the error or message that a callback left under this key."""
    if outcome := st.session_state.pop(f"{key}-outcome", None):
        note(*outcome)
