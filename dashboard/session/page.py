"""What went wrong, where did it drift, what contradicts what, and what was in the context at this turn?"""

import streamlit as st

from ctxlab.dashboard.session import findings, overview, trouble, turn
from ctxlab.dashboard.session.contradictions import contradictions
from ctxlab.dashboard.shared.picker import session_header
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
session = session_header(workspace, {"cost": "Its cost", "prune": "Prune it", "compare": "Compare strategies"})
found = findings.Findings.of(workspace, session)

overview.summary(found)
selected = turn.selected(found)
overview.chart(workspace, found, selected)
with st.container():
    trouble.task(found, selected)

# A check that has nothing to show is only a sentence of the summary. If that goes for all, the turn takes the width.
speaking = found.has_trouble or found.has_drift or found.has_conflicts
left, right = st.columns([1, 2], gap="large") if speaking else reversed((st.container(), st.container()))
with left:
    with st.container():
        if found.has_trouble:
            trouble.trouble(found)
    with st.container():
        if found.has_drift:
            findings.drift(workspace, found)
        else:
            findings.remarks(found.drift)
    with st.container():
        if found.has_conflicts:
            contradictions(workspace, found)
        else:
            findings.remarks(found.conflicts)
    if found.turns:
        findings.anchors(workspace, session)
with right:
    turn.details(workspace, found, selected)
