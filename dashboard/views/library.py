"""Which of my sessions need a look?"""

import streamlit as st

from ctxlab.dashboard.components.layout import heading, side_by_side
from ctxlab.dashboard.components.text import note
from ctxlab.dashboard.panels import adding, progress, session_list
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
empty = not workspace.store.sessions(limit=1)

with side_by_side():
    with st.container(gap=None):
        note("Context Lab" if empty else "Library", "heading")
        note(
            "See where a long LLM session went wrong, and which way of pruning it would have worked. "
            "Everything stays on this machine."
            if empty
            else "Open a session to see where it went wrong, or tick several to compare pruning strategies on them.",
            "muted",
        )
    if not empty:
        with st.popover("Add sessions", icon=":material/add:", type="primary"), st.container(width=560):
            adding.own_sessions(workspace, with_samples=True)

adding.activity(workspace)
if empty:
    heading("Start with a sample")
    adding.sample_cards(workspace)
    heading("Or add your own")
    adding.own_sessions(workspace, with_samples=False)
    progress.rerun_when_changed(lambda: bool(workspace.store.count()), False)
else:
    session_list.sessions(workspace)
