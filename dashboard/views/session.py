"""Where did it drift, what contradicts what, and what was in the context at this turn?"""

import streamlit as st

from ctxlab.dashboard.panels import findings, overview, turn
from ctxlab.dashboard.panels.picker import session_header
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
session = session_header(workspace, {"cost": "Its cost", "prune": "Prune it", "compare": "Compare strategies"})
found = findings.Findings.of(workspace, session)

overview.summary(found)
selected = turn.selected(found)
overview.chart(workspace, found, selected)

left, right = st.columns([1, 2], gap="large")
with left:
    findings.drift(workspace, found)
    findings.contradictions(workspace, found)
with right:
    turn.details(workspace, found, selected)
