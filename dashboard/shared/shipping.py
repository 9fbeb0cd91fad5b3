"""The panel "Use this strategy": what to paste, for the route that the user chooses."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import streamlit as st

from ctxlab.dashboard.components.text import clean, note
from ctxlab.dashboard.shared import progress
from ctxlab.dashboard.shared.strategy import may_run
from ctxlab.workspace import shared_workspace
from ctxlab.workspace.recipes import Recipe, RouteChoice, recipes


def use_strategy(key: str, session_ids: Sequence[str], choose: Callable[[], RouteChoice]) -> None:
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
            _figures(choice, session_ids, recipe)
            st.code(clean(recipe.code), recipe.language, wrap_lines=True)
            if recipe.notes:
                note("\n".join(recipe.notes), "muted")


def _figures(choice: RouteChoice, session_ids: Sequence[str], recipe: Recipe) -> None:
    """A log has usage and times that the route's code may lack, so the sessions are replayed without them."""
    workspace = shared_workspace()
    if choice.once and recipe.sees:
        note("It makes the cuts that this page shows, once.", "info")
    elif session_ids and may_run(workspace, session_ids, [choice.spec], "route"):
        job = workspace.replays.route_figures(choice, session_ids, recipe.sees)
        if figures := progress.outcome(job, "route"):
            note(figures, "info")
