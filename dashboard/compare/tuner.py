"""Runs the tuner over the sessions being compared."""

from __future__ import annotations

import streamlit as st

from ctxlab.core.replay.tuning import Goal
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import Form
from ctxlab.dashboard.charts.common import chart
from ctxlab.dashboard.charts.comparison import cost_against_recall
from ctxlab.dashboard.compare.inputs import MOST, Shown, add_spec
from ctxlab.dashboard.compare.results import summary_table
from ctxlab.dashboard.components.text import heading, note
from ctxlab.dashboard.shared import progress, shipping
from ctxlab.dashboard.shared.strategy import LARGEST_NUMBER
from ctxlab.workspace import Workspace


def tuner(workspace: Workspace, shown: Shown) -> None:
    if not shown.session_ids:
        note("Its sessions are no longer in the store, so there is nothing to tune on.", "info")
        return
    note("The tuner replays many specs over these sessions, for the lowest net cost that meets your goal.", "muted")
    goal = _goal()
    if goal is None:
        return
    tuning = progress.outcome(workspace.replays.tuning(shown.session_ids, goal), "tuning")
    if tuning is None:
        return
    best = tuning.recommended.strategy if tuning.recommended else None
    note(tuning.advice, "good" if best and not tuning.doubt else "warning")
    for failure in tuning.failures[:5]:
        note(f"Left out {failure}", "error")
    left, right = st.columns([3, 2])
    with left:
        figure = cost_against_recall(tuning.candidates, tuning.frontier)
        chart(figure, "frontier", "Cost against recall of every spec tried")
    if best:
        with right:
            replays = workspace.replays
            st.code(best, None, wrap_lines=True)
            shipping.use_strategy(
                "tuned", shown.session_ids, lambda: replays.choice(best, replays.largest(shown.comparison))
            )
            st.button(
                "Add it to the comparison",
                disabled=best in shown.specs or bool(shown.saved_as) or len(shown.specs) >= MOST,
                help=f"A comparison holds {MOST} strategies at most.",
                on_click=add_spec,
                args=(shown.specs, best),
            )
    heading("The frontier", "No other spec tried is both cheaper and better at recall. The recommended one is added.")
    summary_table("Frontier", tuning.table, best)
    note(tuning.scope, "muted")


def _goal() -> Goal | None:
    """Draws the form, and returns the goal once the tuner is to run. It is in the URL, to outlast a reload."""

    def run() -> None:
        least = None if form["floor"] is None else round(form["floor"] * 10)
        navigation.update(tune="yes", permille=least, ceiling=form["ceiling"])

    navigation.ends_with("tune", "session")
    permille, ceiling = navigation.number("permille", -1, -1, 1000), navigation.number("ceiling", 0, 0, LARGEST_NUMBER)
    form = Form("tune", {"floor": None if permille < 0 else permille / 10, "ceiling": ceiling or None})
    with st.form("tune", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.number_input(
            "Least recall, %",
            0.0,
            100.0,
            placeholder="as the verdict",
            step=0.5,
            format="%.1f",
            width=190,
            help="For each recall in the table, and for the instructions.",
            **form.field("floor", value=None),
        )
        limit = form.field("ceiling", value=None)
        st.number_input(
            "Most tokens in a turn", 1, LARGEST_NUMBER, step=1000, placeholder="no limit", width=190, **limit
        )
        st.form_submit_button("Run the tuner", type="primary", on_click=run)
    return Goal(None if permille < 0 else permille / 1000, ceiling or None) if "tune" in st.query_params else None
