"""Which of my sessions need a look?"""

import streamlit as st

from ctxlab.dashboard.components.text import heading, side_by_side, title
from ctxlab.dashboard.library import add_sessions, session_list
from ctxlab.dashboard.shared import progress, saving
from ctxlab.workspace import shared_workspace
from ctxlab.workspace.wording import privacy_in_words

workspace = shared_workspace()
empty = not workspace.store.sessions(limit=1)

with side_by_side():
    if empty:
        purpose = "See where a long LLM session went wrong, and which way of pruning it would have worked."
        title("Context Lab", f"{purpose} {privacy_in_words(workspace.settings, workspace.llm)}")
    else:
        title("Library", "Open a session to see where it went wrong, or tick several to compare strategies on them.")
    saving.trash(workspace)
    if not empty:
        with st.popover("Add sessions", icon=":material/add:", type="primary", key="add"), st.container(width=560):
            add_sessions.own_sessions(workspace, with_samples=True)

with st.container():
    add_sessions.activity(workspace)
if empty:
    saving.undo_row(workspace, "selection")
    heading("Start with a sample")
    add_sessions.sample_cards(workspace)
    heading("Or add your own")
    add_sessions.own_sessions(workspace, with_samples=False)
    progress.rerun_when_changed(lambda: bool(workspace.store.count()), False)
else:
    session_list.sessions(workspace)
