"""The URL is the page's state, so that reload and bookmarks work."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import streamlit as st

PAGES = {
    "library": "folder_open",
    "session": "timeline",
    "cost": "payments",
    "prune": "content_cut",
    "compare": "balance",
    "live": "sensors",
    "settings": "settings",
}


def go(page: str, **params: str | int | Sequence[str]) -> NoReturn:
    query = {name: str(value) if isinstance(value, str | int) else list(value) for name, value in params.items()}
    st.switch_page(f"views/{page}.py", query_params=query)


def link(page: str, label: str, **params: str | list[str]) -> None:
    st.page_link(f"views/{page}.py", label=label, icon=f":material/{PAGES[page]}:", query_params=params)


def put(name: str, value: str | int | Sequence[str] | None) -> None:
    """Set a parameter, or remove it if it is empty."""
    values = [str(value)] if isinstance(value, str | int) else list(value or ())
    if not any(values):
        st.query_params.pop(name, None)
    elif st.query_params.get_all(name) != values:
        st.query_params[name] = values


def number(name: str, default: int, low: int, high: int) -> int:
    """A parameter as a number in range. A URL may hold anything."""
    try:
        return max(low, min(high, int(st.query_params.get(name, default))))
    except ValueError:
        return default


def choice(name: str, options: Sequence[str]) -> str:
    """A parameter that must be one of the options; the first by default."""
    value = st.query_params.get(name, "")
    return value if value in options else options[0]


def controlled(name: str, value: object, on_change: Callable[[Any], None], /, **default: object) -> dict[str, Any]:
    """The arguments that make a widget show this value, and report another.

    A value that came from elsewhere gets a new widget. Set on the old one, it could be undone by a poll that the
    browser sent with the old value before it had drawn the new.

    `default` is the value again, as the widget takes it: `value=`, `index=` or `default=`. Without it, the value is
    sent only once, and a browser that is still loading the widget's script when the page runs again never gets it.
    """
    state = st.session_state
    version = state.get(f"{name}-version", 0)
    if f"{name}@{version}" not in state or state[f"{name}@{version}"] != value:
        state[f"{name}-version"] = version = version + 1
    key = f"{name}@{version}"
    if key not in state and not default:
        state[key] = value

    def report() -> None:
        if state[key] != value:
            on_change(state[key])

    return {"key": key, "on_change": report, **default}


def bound(name: str, value: object, /, **default: object) -> dict[str, Any]:
    """The arguments for a widget whose value lives in the URL."""
    return controlled(f"url-{name}", value, partial(put, name), **default)


def switch(name: str, label: str, options: Sequence[str]) -> str:
    """A row of buttons, one of which is on."""
    current = choice(name, options)
    st.segmented_control(
        label, options, required=True, label_visibility="collapsed", **bound(name, current, default=current)
    )
    return current


def select(name: str, label: str, options: Sequence[str], show: Callable[[str], str], width: int) -> str:
    """A drop-down list. `show` words an option."""
    current = choice(name, options)
    state = bound(name, current, index=options.index(current))
    st.selectbox(label, options, format_func=show, label_visibility="collapsed", width=width, **state)
    return current


def pager(key: str, total: int, size: int) -> range:
    """Draws page buttons if they are needed, and returns the rows to show."""
    pages = max(1, math.ceil(total / size))
    page: int = min(st.session_state.get(key, 1), pages)
    if pages > 1:
        if st.session_state.get(key, page) != page:
            st.session_state[key] = page
        st.pagination(pages, key=key, max_visible_pages=7)
    return range((page - 1) * size, min(total, page * size))
