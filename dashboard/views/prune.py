"""What happens if I cut this, and how do I take the result away?"""

import streamlit as st

from ctxlab.dashboard.panels import choosing, cutting, finished_tasks, planning, progress
from ctxlab.dashboard.panels.picker import session_header
from ctxlab.dashboard.panels.strategy import may_run
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
session = session_header(workspace, {"session": "Timeline", "compare": "Compare strategies"})
with st.container():
    editing = planning.editing_of(workspace, session)
planning.take_fit(editing)
plan = editing.plan

controls, bench, typing = st.container(gap="xsmall"), None, False
if may_run(workspace, [session.id], [plan.spec], "prune"):
    bench = progress.outcome(workspace.replays.workbench(session, plan, editing.owner), "workbench")
if bench is not None:
    bench.apply(plan.choices)
    figures = bench.figures()
    with st.container():
        cutting.figures(plan, bench, figures)
    typing = choosing.messages(editing, plan, bench, figures)
with controls:
    with st.container():
        if bench is not None:
            finished_tasks.offer(editing, bench)
    planning.target(workspace, editing, plan, bench)
    planning.advanced(workspace, editing, plan, bench)
if not typing:  # redrawing for another tab's change would close the dialog, and lose its text
    progress.rerun_when_changed(lambda: editing.plan, plan)
