"""The top of the Session page: the summary in words, and the timeline."""

from __future__ import annotations

from typing import Any

from ctxlab.core.text.wording import count
from ctxlab.core.trouble.finding import tasks_in_words, trouble_in_words
from ctxlab.dashboard import navigation
from ctxlab.dashboard.charts.common import chart as show_chart
from ctxlab.dashboard.charts.survival import survival_map
from ctxlab.dashboard.charts.timeline import TimelineData, timeline
from ctxlab.dashboard.components.text import note, side_by_side
from ctxlab.dashboard.session import turn
from ctxlab.dashboard.session.facts import facts
from ctxlab.dashboard.session.findings import Findings
from ctxlab.dashboard.shared import progress
from ctxlab.workspace import Workspace
from ctxlab.workspace.checks import Kind
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.wording import (
    bill_in_words,
    conflicts_in_words,
    decay_in_words,
    drift_in_words,
    unfinished_in_words,
)

VIEWS = {
    "Timeline": ("Alignment is how close a reply is to the opening. Click a turn."),
    "Fingerprint": (
        "contextdecay's scores: cumulative against the opening, recent against the reply before. They are noisy."
    ),
    "Survival map": "What the audited strategy had done to each message by each turn. Click a turn.",
    "Facts": "When each fact was stated, changed, and lost by the audited strategy. A click pins its message.",
}


def summary(found: Findings) -> None:
    def pending(kind: Kind, job: Job[Any]) -> str:
        """The stored status may be stale until the job has ended."""
        return unfinished_in_words(kind, found.checks[kind].state if job.error else "running")

    session, sentences = found.session, []
    if found.turns:
        sentences.append(drift_in_words(found.drift, found.turns) if found.drift else pending("drift", found.drift_job))
    if session.format == "decay" and found.drift and found.drift.points:
        sentences = [decay_in_words(session, found.drift)]
    sentences.append(
        conflicts_in_words(found.conflicts, found.turns)
        if found.conflicts
        else pending("conflicts", found.conflict_job)
    )
    if found.trouble:
        sentences.insert(0, trouble_in_words(found.trouble))
    elif found.trouble is None:
        sentences.append(f"Trouble {'could not be' if found.trouble_job.error else 'is still being'} checked.")
    elif any(message.author == "tool" for message in session.messages):  # most kinds cannot occur in a chat
        sentences.append(trouble_in_words(found.trouble))
    sentences.append(tasks_in_words(found.tasks))
    sentences.append(bill_in_words(found.profile) if found.profile else "")
    if session.compactions:
        sentences.append(f"The recording holds {count(len(session.compactions), 'compaction')}.")
    note(" ".join(filter(None, sentences)), "lead")


def chart(workspace: Workspace, found: Findings, selected: int) -> None:
    if not found.turns:
        note("There is no timeline, because this session holds no reply.", "info")
        return
    views = list(VIEWS)
    if found.session.format == "decay":
        views[:2] = views[1], views[0]
    with side_by_side():
        view = navigation.switch("view", "Chart", views)
        note(VIEWS[view], "muted")
    progress.status(found.profile_job, "profile", found.profile is not None)
    if view == "Survival map":
        if (replayed := turn.audited(workspace, found.session, "survival")) is not None:
            show_chart(survival_map(replayed, selected), "survival", "Messages against turns", _choose)
    elif view == "Facts":
        facts(workspace, found, selected)
    else:
        figure = timeline(timeline_data(found), selected, view == "Fingerprint")
        show_chart(figure, "timeline", "The session's timeline", _choose)


def timeline_data(found: Findings) -> TimelineData:
    reports = found.drift, found.conflicts, found.profile
    return TimelineData(found.session, found.turns, *reports, trouble=found.trouble or (), tasks=found.tasks)


def _choose(x: float) -> None:
    navigation.put("turn", round(x))
