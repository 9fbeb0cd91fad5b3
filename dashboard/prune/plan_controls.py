"""The top of the Prune page: how hard to cut, a target size, the strategy behind them, and the saved plans."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import streamlit as st
from msgspec.structs import replace

from ctxlab.core.editor.fitting import Fit, Strength, distill_spec, strength_of
from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Session
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.errors import guarded
from ctxlab.dashboard.components.text import note, side_by_side
from ctxlab.dashboard.shared import progress, saving
from ctxlab.dashboard.shared.strategy import spec_editor
from ctxlab.workspace import Workspace
from ctxlab.workspace.editing import FIRST_PLAN, Editing
from ctxlab.workspace.jobs import Job

STRENGTHS: dict[Strength, str] = {
    "gentle": "Old tool output keeps whatever may be needed again, and Fit drops no message.",
    "normal": "Old tool output keeps what is likely to be needed again. Fit drops the oldest messages if it must.",
    "hard": "Old tool output keeps only what is likeliest to be needed. Fit drops the oldest messages if it must.",
}


class _Fitting(NamedTuple):
    job: Job[Fit]
    plan: HandPlan  # that it started from
    percent: int


def editing_of(workspace: Workspace, session: Session) -> Editing:
    """This tab's work on the session. A spec in the URL that this tab did not put there is only previewed."""
    state = st.session_state
    editing: Editing = state.setdefault(f"editing-{session.id}", Editing(workspace.saved, session.id))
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
            note(f"{error} Showing {FIRST_PLAN.spec} instead.", "error")
            editing.previewed = FIRST_PLAN.spec
    return editing


def _to_url(session_id: str, spec: str) -> None:
    st.session_state["spec-in-url"] = session_id, spec
    navigation.put("s", spec)


def take_fit(editing: Editing) -> None:
    """Use the spec that a fit has found, unless the strategy has been changed since."""
    key = f"fitting-{editing.session_id}"
    fitting: _Fitting | None = st.session_state.get(key)
    if fitting is None or (found := progress.settled(fitting.job)) is None:
        return
    del st.session_state[key]
    if editing.plan.spec == fitting.plan.spec:
        editing.use(found.spec)
        st.session_state["fitted"] = editing.session_id, replace(fitting.plan, spec=found.spec), fitting.percent, found


def target(workspace: Workspace, editing: Editing, plan: HandPlan, bench: Workbench | None) -> None:
    key, strength = f"fitting-{editing.session_id}", strength_of(plan.spec)

    @guarded
    def fit() -> None:
        assert bench is not None
        percent, now = st.session_state["fit"], editing.plan
        job = workspace.replays.fit(bench, now, percent / 100, strength_of(now.spec) or "normal")
        st.session_state[key] = _Fitting(job, now, percent)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.segmented_control(
            "How hard to cut",
            list(STRENGTHS),
            format_func=str.capitalize,
            required=strength is not None,
            **controlled("strength", strength, lambda new: editing.use(distill_spec(new)), default=strength),
        )
        st.number_input("Target size, % of the context", 1, 100, value=50, step=5, key="fit", width=200)
        st.button("Fit", type="primary", icon=":material/compress:", on_click=fit, disabled=bench is None)
        st.space("stretch")
        with st.popover("Saved plans", icon=":material/bookmark:"), st.container(width=420):
            _saved_plans(workspace, editing, plan)
    note(f"The strategy shown now is {plan.spec}. {STRENGTHS[strength] if strength else ''}", "muted")
    if fitting := st.session_state.get(key):
        progress.status(fitting.job, "fit", shown=False, on_retry=fit)
    elif (fitted := st.session_state.get("fitted")) and fitted[:2] == (editing.session_id, plan) and fitted[3].reason:
        note(f"It comes to {fitted[3].share:.0%}, not {fitted[2]}%. {fitted[3].reason}", "warning")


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
