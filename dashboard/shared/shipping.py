"""The panel "Use this strategy": what to paste, for the route that the user chooses."""

from __future__ import annotations

from collections.abc import Callable

import streamlit as st

from ctxlab.dashboard.components.text import clean, note
from ctxlab.workspace.recipes import RouteChoice, recipes


def use_strategy(key: str, choose: Callable[[], RouteChoice]) -> None:
    """`choose` is called only while the panel is open, and may draw in it."""
    with st.popover("Use this strategy", icon=":material/code:", key=f"use-{key}", on_change="rerun") as panel:
        if not panel.open:
            return
        with st.container(width=640):
            choice = choose()
            offered = recipes(choice)
            routes = list(offered)
            route = st.selectbox(
                "Route", routes, routes.index(choice.route), lambda name: offered[name].label, key=f"route-{key}"
            )
            recipe = offered[route]
            st.code(clean(recipe.code), recipe.language, wrap_lines=True)
            if recipe.notes:
                note("\n".join(recipe.notes), "muted")
