"""What happens if I cut this, and how do I take the result away?"""

import streamlit as st

from ctxlab.dashboard.panels import cutting, planning, progress
from ctxlab.dashboard.panels.picker import session_header
from ctxlab.dashboard.panels.strategy import may_run
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
session = session_header(workspace, {"session": "Timeline", "compare": "Compare strategies"})
editing = planning.Editing.of(workspace, session)

left, right = st.columns([1, 3], gap="large")
bench = None
with right:
    if may_run(workspace, [session.id], [editing.plan.spec], "prune"):
        bench = progress.outcome(workspace.replays.workbench(session, editing.plan, editing.owner), "workbench")
    if bench is not None:
        bench.apply(editing.plan.choices)
        figures = bench.figures()
        cutting.figures(editing, bench, figures)
        cutting.toolbar(editing, bench)
        cutting.messages(editing, bench, figures)
with left:
    planning.strategy(workspace, editing, bench)
    planning.saved_plans(workspace, editing)
