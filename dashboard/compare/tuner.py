"""Runs the tuner over the sessions being compared."""

from __future__ import annotations

import streamlit as st

from ctxlab.core.replay.tuning import Goal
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
    note(
        "The tuner replays some sixty specs over these sessions, for the lowest net cost that meets your goal.",
        "muted",
    )
    key = f"goal-{'-'.join(shown.session_ids)}"
    with st.form("tune", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        floor = st.number_input(
            "Least recall, %",
            min_value=0.0,
            max_value=100.0,
            value=None,
            placeholder="as the verdict",
            step=0.5,
            format="%.1f",
            width=190,
            help="Of literals, of lines and of instructions, each.",
        )
        ceiling = st.number_input(
            "Most tokens in a turn", 1, LARGEST_NUMBER, value=None, step=1000, placeholder="no limit", width=190
        )
        if st.form_submit_button("Run the tuner", type="primary"):
            st.session_state[key] = Goal(None if floor is None else floor / 100, ceiling)
    if key not in st.session_state:
        return
    tuning = progress.outcome(workspace.replays.tuning(shown.session_ids, st.session_state[key]), "tuning")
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
            shipping.use_strategy("tuned", lambda: replays.choice(best, replays.largest(shown.comparison)))
            st.button(
                "Add it to the comparison",
                disabled=best in shown.specs or bool(shown.saved_as) or len(shown.specs) >= MOST,
                help=f"A comparison holds {MOST} strategies at most.",
                on_click=add_spec,
                args=(shown.specs, best),
            )
    heading("The frontier", "No other spec tried is both cheaper and better at recall.")
    summary_table("Frontier", tuning.frontier, best)
