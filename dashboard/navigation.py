"""The URL is the page's state, so that reload, bookmarks and Back work."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn
from urllib.parse import urlencode

import streamlit as st

from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.mount import mount

Value = str | int | Sequence[str] | None

_IMPLIED, _DEPENDENTS, _DRAWN = "url-implied", "url-dependents", "url-drawn"
_LAST_PAGES = "last-two-pages"

PAGER_WIDTH = 340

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
    """Open a page in one history step. `st.switch_page` takes two, and Back then loses this page's parameters."""
    mount("go", "go", {"address": f"{page}?{urlencode(params, doseq=True)}"}, None)
    st.stop()


def link(page: str, label: str, **params: str | list[str]) -> None:
    st.page_link(f"{page}/page.py", label=label, icon=f":material/{PAGES[page]}:", query_params=params)


def _parameters() -> dict[str, list[str]]:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def update(**params: Value) -> None:
    """Set parameters, or remove those that are empty, as one step of the browser's history."""
    before = _parameters()
    after = {**st.session_state.get(_IMPLIED, {}), **before}
    for name, value in params.items():
        values = [str(value)] if isinstance(value, str | int) else list(value or ())
        if values != after.get(name, []):
            for dependent in st.session_state.get(_DEPENDENTS, {}).get(name, set()) - params.keys():
                after.pop(dependent, None)
        after[name] = values
    after = {name: values for name, values in after.items() if any(values)}
    if after != before:
        st.query_params.from_dict(after)
        st.session_state[_DRAWN] = after


def put(name: str, value: Value) -> None:
    update(**{name: value})


def start_page(page: str) -> None:
    st.session_state[_LAST_PAGES] = st.session_state.get(_LAST_PAGES, ("",))[-1], page
    st.session_state[_IMPLIED], st.session_state[_DEPENDENTS] = {}, {}
    st.session_state[_DRAWN] = _parameters()


def just_arrived() -> bool:
    """Whether this is the page's first run since the user was on another."""
    before, now = st.session_state[_LAST_PAGES]
    return bool(before != now)


def redraw() -> None:
    """Rerun the page from a poll, unless the poll carries an outdated URL, which would undo the user's last click."""
    if _parameters() == st.session_state[_DRAWN]:
        st.rerun()


def imply(name: str, values: list[str]) -> None:
    """A default that joins the URL with the next change. Written at once, it would cost the user a step of Back."""
    st.session_state[_IMPLIED][name] = values


def ends_with(name: str, *others: str) -> None:
    """This parameter is removed when any of the others changes."""
    for other in others:
        st.session_state[_DEPENDENTS].setdefault(other, set()).add(name)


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


def pager(name: str, total: int, size: int, ends: Sequence[str] = ()) -> range:
    """Draws page buttons if they are needed, and returns the rows to show. A change of any of `ends` starts over."""
    ends_with(name, *ends)
    pages = max(1, math.ceil(total / size))
    page = number(name, 1, 1, pages)
    if pages > 1:
        # At its content's width, it shrinks to one button in a row and never grows again.
        st.pagination(pages, max_visible_pages=7, width=PAGER_WIDTH, **bound(name, page, default=page))
    return range((page - 1) * size, min(total, page * size))
