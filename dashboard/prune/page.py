"""What happens if I cut this, and how do I take the result away?"""

import streamlit as st

from ctxlab.dashboard.prune import message_choices, plan_controls, plan_summary
from ctxlab.dashboard.shared import progress
from ctxlab.dashboard.shared.picker import session_header
from ctxlab.dashboard.shared.strategy import may_run
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
session = session_header(workspace, {"session": "Timeline", "compare": "Compare strategies"}, with_size=False)
with st.container():
    editing = plan_controls.editing_of(workspace, session)
plan = editing.plan

controls, shown, bench, typing = st.container(gap="xsmall"), plan, None, False
if may_run(workspace, [session.id], [plan.spec], "prune"):
    shown, bench = plan_controls.planned(workspace, session, plan, editing.owner)
if bench is not None:
    bench.apply(plan.choices)
    figures = bench.figures()
    with st.container():
        plan_summary.figures(shown, bench, figures)
    typing = message_choices.messages(editing, shown, bench, figures)
with controls:
    with st.container():
        if bench is not None:
            message_choices.offer_to_drop_finished_tasks(editing, bench)
    plan_controls.size(workspace, editing, plan, session.history())
    plan_controls.advanced(workspace, editing, plan, bench)
if not typing:  # redrawing for another tab's change would close the dialog, and lose its text
    progress.rerun_when_changed(lambda: editing.plan, plan)
