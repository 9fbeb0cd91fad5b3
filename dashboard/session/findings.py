"""A session's onsets and contradictions, and what the user can do about each."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import streamlit as st

from ctxlab.core.billing.attribution import Profile
from ctxlab.core.conflicts import ConflictReport
from ctxlab.core.drift import Departure, DriftReport
from ctxlab.core.drift.tasks import Task
from ctxlab.core.model import Session
from ctxlab.core.trouble import Trouble
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import Form
from ctxlab.dashboard.components.errors import guarded
from ctxlab.dashboard.components.messages import preview, scroll_again
from ctxlab.dashboard.components.text import heading, note, snippet
from ctxlab.dashboard.shared import progress, saving
from ctxlab.workspace import Workspace
from ctxlab.workspace.analyses import Ruling
from ctxlab.workspace.checks import KINDS, Check, Kind, is_final
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.wording import turn_of

PAGE = 4


@dataclass(frozen=True)
class Findings:
    """What is known of a session in this run of the page. A report is None until its job has finished."""

    session: Session
    turns: list[int]
    drift_job: Job[DriftReport]
    drift: DriftReport | None
    conflict_job: Job[ConflictReport]
    all_conflicts: ConflictReport | None
    conflicts: ConflictReport | None  # with the user's rulings applied
    rulings: dict[str, Ruling]
    checks: dict[Kind, Check]
    profile_job: Job[Profile]
    profile: Profile | None
    trouble_job: Job[list[Trouble]]
    trouble: list[Trouble] | None
    tasks_job: Job[list[Task]] | None  # which prices them, if there are several
    tasks: list[Task]
    tasks_priced: bool

    @classmethod
    def of(cls, workspace: Workspace, session: Session) -> Findings:
        analyses, profile_job = workspace.analyses, workspace.costs.profile_job(session)
        trouble_job = workspace.trouble.job(session)
        profile, trouble = progress.settled(profile_job), progress.settled(trouble_job)
        conflict_job, drift_job = analyses.conflict_job(session), analyses.drift_job(session)
        drifted, found = progress.settled(drift_job), progress.settled(conflict_job)
        tasks = drifted.tasks if drifted else []
        tasks_job = workspace.trouble.tasks_job(session, tasks) if tasks else None
        priced = progress.settled(tasks_job) if tasks_job else None
        rulings, info = analyses.rulings(session.id), workspace.store.info(session.id)
        standing = analyses.standing(session.id, found) if found and rulings else found
        return cls(
            session,
            session.turns,
            drift_job=drift_job,
            drift=drifted,
            conflict_job=conflict_job,
            all_conflicts=found,
            conflicts=standing,
            rulings=rulings,
            checks={kind: analyses.check(info, kind) for kind in KINDS},
            profile_job=profile_job,
            profile=profile,
            trouble_job=trouble_job,
            trouble=trouble,
            tasks_job=tasks_job,
            tasks=priced or tasks,
            tasks_priced=priced is not None,
        )

    # Whether each panel has something to say. A check that is not done, or not whole, has.

    @property
    def has_trouble(self) -> bool:
        return self.trouble != []

    @property
    def has_drift(self) -> bool:
        return self.drift is None or bool(self.drift.departures) or not self.drift.complete

    @property
    def has_conflicts(self) -> bool:
        report = self.all_conflicts
        return report is None or bool(report.conflicts or report.possible) or not report.complete


def go_to(found: Findings, index: int, key: str, turn: int | None = None) -> None:
    def show() -> None:
        navigation.update(turn=turn, message=index)
        scroll_again()

    if found.turns:
        turn = turn or turn_of(found.turns, index)
        st.button(f"Show turn {turn}", key=key, type="tertiary", on_click=show)


def gaps(workspace: Workspace, found: Findings, kind: Kind) -> None:
    """A check that is running, has failed or is incomplete says so."""
    job, report = (found.drift_job, found.drift) if kind == "drift" else (found.conflict_job, found.conflicts)
    again = guarded(partial(workspace.analyses.discard, found.session.id, kind))
    progress.status(job, kind, report is not None, "Not checked.", again)
    for text in report.notes if report else ():
        note(text, "muted" if report and report.complete else "warning")
    if report and not is_final(report):
        progress.retry_button(job, kind, again)


def remarks(report: DriftReport | ConflictReport | None) -> None:
    """What is left of the panel of a check that found nothing."""
    for text in report.notes if report else ():
        note(text, "muted")


def drift(workspace: Workspace, found: Findings) -> None:
    heading("Drift", "An onset is where a lasting departure from the opening and the anchors begins.")
    gaps(workspace, found, "drift")
    if found.drift is not None:
        departures = found.drift.departures
        place = st.container()
        for position in navigation.pager("onsets", len(departures), PAGE):
            with place, st.container(border=True, gap="xsmall"):
                _departure(workspace, found, departures[position])


def _departure(workspace: Workspace, found: Findings, departure: Departure) -> None:
    start = turn_of(found.turns, departure.start)
    end = "no recovery"
    if departure.recovery is not None:
        end = f"recovery at turn {turn_of(found.turns, departure.recovery)}"
    st.markdown(f"**Onset at turn {start}**, {end}")
    note(departure.explanation)
    for index in departure.replies[:2]:
        note(f"Turn {turn_of(found.turns, index)}: “{preview(found.session.messages[index], 130)}”", "muted")
    go_to(found, departure.start, f"onset-{departure.start}")
    if (llm := workspace.llm) is not None:
        key = f"explained-{found.session.id}-{departure.start}"
        offer = f"An LLM can explain it. That sends excerpts of the opening and these replies to {llm.destination}."
        note(offer, "muted")
        if st.button("Send them and explain", key=f"ask-{departure.start}"):
            st.session_state[key] = True
        if st.session_state.get(key) and (
            answer := progress.outcome(workspace.analyses.explanation(found.session, departure), key)
        ):
            note(answer, "info")


def anchors(workspace: Workspace, session: Session) -> None:
    def add() -> None:
        saving.save_asking(form, partial(workspace.analyses.set_anchor, session.id, form["name"], form["text"]))

    anchors, apps = workspace.analyses.anchors(session), session.meta.get("anchors", {})
    form = Form(f"anchor-{session.id}", {"name": "", "text": ""})
    with st.expander(f"Anchors ({len(anchors)})", key="anchors"):
        note("An anchor names another subject that is on task. Replies close to it do not count as drift.", "muted")
        own = {name: f"{name}: {snippet(text)}" for name, text in anchors.items() if apps.get(name) != text}
        for name in [name for name in anchors if name not in own]:
            note(f"{name}: {snippet(anchors[name])}")
        remove = partial(workspace.analyses.set_anchor, session.id, text=None)
        with st.container():
            saving.saved_list(workspace, f"anchors-{session.id}", own, remove)
        with st.form("anchor", border=False):
            st.text_input("Name", **form.field("name"))
            st.text_area("What it is about", height=68, **form.field("text"))
            st.form_submit_button("Add anchor", on_click=add)
        saving.ask_to_replace(form)
