"""Is this conversation, or this set of chunks, all right now?"""

import streamlit as st

from ctxlab.dashboard.components.text import heading, note
from ctxlab.dashboard.library import add_sessions
from ctxlab.dashboard.live import alerts, watched_sessions
from ctxlab.dashboard.shared import progress
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
drawn, shown = watched_sessions.state(workspace), watched_sessions.current(workspace)
note("Live", "heading")

left, right = st.columns([2, 3], gap="large")
with left:
    heading("Watched sessions", "They update here as their files grow.")
    with st.container():
        add_sessions.watched_folders(workspace)
    with st.container():
        watched_sessions.watched(workspace, shown)
        alerts.alerts(workspace)
    watched_sessions.paste(workspace)
with right:
    watched_sessions.followed(workspace, shown)
progress.rerun_when_changed(lambda: watched_sessions.state(workspace), drawn)
