"""The top of the Prune page: a target size, the strategy behind it, and the saved plans."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st
from msgspec.structs import replace

from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.editor.sizing import SMALLEST_PERCENT, Sizing
from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.errors import ModelUnavailableError, SpecError
from ctxlab.core.facts import is_chat
from ctxlab.core.model import Message, Session
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.errors import guarded
from ctxlab.dashboard.components.text import note, side_by_side
from ctxlab.dashboard.shared import progress, saving
from ctxlab.dashboard.shared.strategy import spec_editor, tab_editing
from ctxlab.workspace import Workspace
from ctxlab.workspace.editing import Editing


def editing_of(workspace: Workspace, session: Session) -> Editing:
    """This tab's work on the session. A spec in the URL that this tab did not put there is only previewed."""
    state = st.session_state
    editing = tab_editing(workspace, session)
    editing.on_spec = partial(_to_url, session.id)
    linked = st.query_params.get("s")
    if (session.id, linked) != state.get("spec-in-url") or editing.previewed:
        state["spec-in-url"], editing.previewed = None, None
        try:
            editing.previewed = linked and workspace.replays.checked(linked)
        except SpecError as error:
            note(f"{error} The link's strategy is ignored.", "error")
    stored = editing.stored
    if stored and editing.previewed == stored.spec:
        state["spec-in-url"], editing.previewed = (session.id, linked), None
    elif stored and editing.previewed:
        with side_by_side(wrap=False):
            note(f"This is the link's strategy. Your plan has {stored.spec} until you change something here.", "info")
            st.button("Back to my plan", on_click=navigation.put, args=("s", None))
    if not editing.previewed:
        try:
            workspace.replays.checked(editing.plan.spec)
        except SpecError as error:
            note(f"{error} Showing {editing.first.spec} instead.", "error")
            editing.previewed = editing.first.spec
    return editing


def _to_url(session_id: str, spec: str) -> None:
    st.session_state["spec-in-url"] = session_id, spec
    navigation.put("s", spec)


def planned(workspace: Workspace, session: Session, plan: HandPlan, owner: str) -> tuple[HandPlan, Workbench | None]:
    """The plan that is shown, and its result once there is one. Without the local models, it still cuts to size."""
    job, messages = workspace.replays.workbench(session, plan, owner), session.history()
    bench = progress.settled(job)
    if isinstance(job.exception, ModelUnavailableError) and (sizing := Sizing.of(plan.spec, messages)):
        progress.status(job, "outdated", False, "What is outdated could not be removed.")
        plan = replace(plan, spec=sizing._replace(outdated=False).spec(messages))
        return plan, progress.outcome(workspace.replays.workbench(session, plan, owner), "workbench")
    progress.status(job, "workbench", bench is not None)
    return plan, bench


def size(workspace: Workspace, editing: Editing, plan: HandPlan, messages: Sequence[Message]) -> None:
    """Both controls act at once. Moving one replaces any strategy that was set under Advanced."""
    sizing = Sizing.of(plan.spec, messages)
    shown = sizing or Sizing(100, outdated=False)

    def use(**changed: Any) -> None:
        editing.use(shown._replace(**changed).spec(messages))

    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        st.slider(
            "Target size",
            SMALLEST_PERCENT,
            100,
            format="%d%%",
            width=420,
            help="A share of the conversation. The opening prompt cannot be cut, and is not counted.",
            **controlled("size", shown.percent, lambda new: use(percent=new), value=shown.percent),
        )
        if shown.outdated or is_chat(messages):
            st.toggle(
                "Remove what is outdated",
                help="A statement goes only if a later one surely replaces it. This uses the local models.",
                **controlled("outdated", shown.outdated, lambda new: use(outdated=new), value=shown.outdated),
            )
        st.space("stretch")
        with st.popover("Saved plans", icon=":material/bookmark:"), st.container(width=420):
            _saved_plans(workspace, editing, plan)
    if sizing is None:
        note(f"The strategy shown now is {plan.spec}. Choosing a size replaces it.", "muted")


def advanced(workspace: Workspace, editing: Editing, plan: HandPlan, bench: Workbench | None) -> None:
    def drop_block(on: bool) -> None:
        editing.change(lambda plan: replace(plan, thinking="drop_block" if on else "auto"))

    dropping = plan.thinking == "drop_block"
    if dropping or (bench is not None and bench.waiting):
        st.toggle(
            "My requests set drop_block",
            help="Then edits need not wait for the tool loop to end.",
            **controlled("drop-block", dropping, drop_block, value=dropping),
        )
    with st.expander("Advanced", icon=":material/tune:", key="advanced", on_change="rerun") as expander:
        if expander.open:
            spec_editor(workspace, "plan", plan.spec, editing.use)


def _saved_plans(workspace: Workspace, editing: Editing, plan: HandPlan) -> None:
    def save(name: str, replace: bool) -> None:
        workspace.saved.save_plan(editing.session_id, name, editing.plan, replace)

    @guarded
    def reopen(name: str) -> None:
        editing.change(lambda now: plans[name])

    plans = workspace.saved.plans(editing.session_id)
    note("Your current plan is kept as you work. Name it to come back to it.", "muted")
    saving.name_form(f"save-plan-{editing.session_id}", "Plan name", save)
    delete = partial(workspace.saved.delete_plan, editing.session_id)
    open_now = [name for name in plans if plans[name] == plan]
    labels, unsaved = {name: name for name in plans}, editing.stored not in (None, *plans.values())
    saving.saved_list(workspace, f"plans-{editing.session_id}", labels, delete, reopen, open_now, unsaved)
