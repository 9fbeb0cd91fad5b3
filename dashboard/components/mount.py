"""Mounts one of our JavaScript components."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import streamlit as st
from msgspec import Struct, convert, to_builtins
from streamlit.runtime import get_instance

from ctxlab.dashboard.components.errors import guarded
from ctxlab.dashboard.components.text import asset, clean


class Event(Struct):
    action: str
    id: str = ""
    ids: list[str] = []


@st.cache_resource(show_spinner=False)
def _component(name: str, runtime: int) -> Callable[..., Any]:
    """Once for each Streamlit runtime, which is where a component is registered."""
    script = asset("dom.js") + asset(f"{name}.js")
    return st.components.v2.component(
        f"ctxlab_{name}", html='<div class="root"></div>', css=asset("parts.css"), js=script
    )


def mount(name: str, key: str, data: dict[str, Any], on_event: Callable[[Event], None] | None) -> Event | None:
    """Returns what the user just did. `on_event` hears of it before the page is drawn again."""

    @guarded
    def relay() -> None:
        if on_event is not None and (sent := st.session_state[key].event):
            on_event(convert(sent, Event))

    # As bytes: given anything else, Streamlit imports pandas to look for data frames, which delays the first page.
    sendable = clean(json.dumps(to_builtins(data), ensure_ascii=False)).encode()
    sent = _component(name, id(get_instance()))(key=key, data=sendable, on_event_change=relay).event
    return convert(sent, Event) if sent else None
