"""Is this conversation, or this set of chunks, all right now?"""

import streamlit as st

from ctxlab.dashboard.components.layout import heading
from ctxlab.dashboard.components.text import note
from ctxlab.dashboard.panels import adding, alerts, following, progress
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
drawn, shown = following.state(workspace), following.current(workspace)
note("Live", "heading")

left, right = st.columns([2, 3], gap="large")
with left:
    heading("Watched sessions", "They update here as their files grow.")
    with st.container():
        adding.watched_folders(workspace)
    with st.container():
        following.watched(workspace, shown)
        alerts.alerts(workspace)
    following.paste(workspace)
with right:
    following.followed(workspace, shown)
progress.rerun_when_changed(lambda: following.state(workspace), drawn)
