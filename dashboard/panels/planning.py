"""The plan that the Prune page works on: its strategy, its history of changes, and the saved ones."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field
from functools import partial

import streamlit as st
from msgspec.structs import replace

from ctxlab.core.errors import SpecError
from ctxlab.core.model import Session
from ctxlab.core.pruning.hand import HandPlan
from ctxlab.core.replay.workbench import Workbench
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.errors import keeping_error, show_error
from ctxlab.dashboard.components.layout import heading, saved_row
from ctxlab.dashboard.components.text import note
from ctxlab.dashboard.panels.strategy import spec_editor
from ctxlab.workspace import Workspace

FIRST_SPEC = "distill"
FIT_HELP = "Sets distill with that budget."


@dataclass
class Editing:
    """One browser tab's work on one session. Every change is stored at once."""

    workspace: Workspace
    session_id: str
    plan: HandPlan
    owner: str = field(default_factory=lambda: uuid.uuid4().hex)
    past: list[HandPlan] = field(default_factory=list)
    future: list[HandPlan] = field(default_factory=list)

    @classmethod
    def of(cls, workspace: Workspace, session: Session) -> Editing:
        key = f"editing-{session.id}"
        if key not in st.session_state:
            draft = workspace.saved.draft(session.id)
            st.session_state[key] = cls(workspace, session.id, draft or HandPlan(FIRST_SPEC))
        editing: Editing = st.session_state[key]
        try:
            spec = workspace.replays.checked(st.query_params.get("s", editing.plan.spec))
        except SpecError as error:
            note(f"{error} Starting from {FIRST_SPEC} instead.", "error")
            spec = FIRST_SPEC
        editing.change(replace(editing.plan, spec=spec))
        navigation.put("s", spec)
        return editing

    def change(self, plan: HandPlan) -> None:
        if plan != self.plan:
            self.past.append(self.plan)
            self.future.clear()
            self._become(plan)

    def undo(self) -> None:
        if self.past:
            self.future.append(self.plan)
            self._become(self.past.pop())

    def redo(self) -> None:
        if self.future:
            self.past.append(self.plan)
            self._become(self.future.pop())

    def _become(self, plan: HandPlan) -> None:
        self.plan = plan
        self.workspace.saved.save_draft(self.session_id, plan)
        navigation.put("s", plan.spec)


def strategy(workspace: Workspace, editing: Editing, bench: Workbench | None) -> None:
    def use(spec: str) -> None:
        editing.change(replace(editing.plan, spec=spec))

    def fit() -> None:
        assert bench is not None
        use(f"distill:budget={max(1, bench.unpruned_tokens * st.session_state['fit'] // 100)},headroom=0")

    def drop_block(on: bool) -> None:
        editing.change(replace(editing.plan, thinking="drop_block" if on else "auto"))

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        st.number_input("Fit to % of its size", 1, 100, value=50, step=5, key="fit", help=FIT_HELP)
        st.button("Fit", on_click=fit, disabled=bench is None)
    spec_editor(workspace, "plan", editing.plan.spec, use)
    dropping = editing.plan.thinking == "drop_block"
    if dropping or (bench is not None and bench.waiting):
        st.toggle(
            "My requests set drop_block",
            help="Then edits need not wait for the tool loop to end.",
            **navigation.controlled("drop-block", dropping, drop_block, value=dropping),
        )


def saved_plans(workspace: Workspace, editing: Editing) -> None:
    def save() -> None:
        with keeping_error("save-plan"):
            workspace.saved.save_plan(editing.session_id, st.session_state["plan-name"], editing.plan)

    heading("Saved plans", "Your current plan is kept as you work. Name it to come back to it.")
    with st.form("save-plan", border=False, clear_on_submit=True), st.container(horizontal=True, wrap=False):
        st.text_input("Plan name", key="plan-name", placeholder="Name this plan", label_visibility="collapsed")
        st.form_submit_button("Save", on_click=save)
    show_error("save-plan")
    delete = partial(workspace.saved.delete_plan, editing.session_id)
    for name, plan in workspace.saved.plans(editing.session_id).items():
        saved_row(name, partial(editing.change, plan), delete, is_open=plan == editing.plan)
