"""A session's trouble and its tasks."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter

import streamlit as st

from ctxlab.core.text.wording import dollars
from ctxlab.core.trouble import LABELS, Trouble
from ctxlab.core.trouble.finding import cost_in_words
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.text import heading, note, side_by_side, snippet
from ctxlab.dashboard.session.findings import PAGE, Findings, go_to
from ctxlab.dashboard.shared import progress
from ctxlab.workspace.wording import turn_of, turns_in_words

ALL_KINDS = "All kinds"


def trouble(found: Findings, linked: bool = True) -> None:
    """Without `linked` it is for a session that is under way, so the latest come first."""
    heading("Trouble", "What the log shows by itself. Findings can share a turn, so their costs do not add up.")
    progress.status(found.trouble_job, "trouble", found.trouble is not None, "Not checked.")
    listed = list(enumerate(found.trouble or ()))
    numbers: Counter[str] = Counter(LABELS[one.kind] for _, one in listed)
    if len(listed) > PAGE and len(numbers) > 1:
        navigation.ends_with("kind", "session")
        options = [ALL_KINDS, *numbers]
        kind = navigation.select("kind", "Kind", options, lambda k: f"{k} ({numbers.get(k, len(listed)):,})", width=240)
        listed = [(number, one) for number, one in listed if kind in (ALL_KINDS, LABELS[one.kind])]
    place = st.container()
    for position in navigation.pager("trouble", len(listed), PAGE, ends=["session", "kind"]):
        number, one = listed[position if linked else -1 - position]
        with place, st.container(border=True, gap="xsmall"):
            _finding(found, one)
            if linked:
                go_to(found, one.index, f"trouble-{number}", turn_of(found.turns, one.place))


def _finding(found: Findings, one: Trouble) -> None:
    where = turns_in_words(found.turns, (one.place, *one.turns))
    st.markdown(f"**{LABELS[one.kind]}**{f', {where}' if found.turns else ''}")
    note(f"{one.explanation} {cost_in_words(one)}")
    note("\n".join(one.evidence), "muted")


def task(found: Findings, selected: int) -> None:
    """One line on the task that the selected turn belongs to. For the first, it is on the next."""
    if found.tasks_job is None or not found.turns:
        return
    progress.status(found.tasks_job, "tasks", found.tasks_priced, "The tasks could not be priced.")
    number = max(2, bisect_right([one.start for one in found.tasks], found.turns[selected - 1]))
    shown = found.tasks[number - 1]
    carrying = ""
    if shown.carried_tokens:
        carrying = f" Carrying the finished tasks through it cost about {dollars(shown.carried_usd)}."
    with side_by_side():
        start = turn_of(found.turns, shown.start)
        note(f"Task {number} of {len(found.tasks)}, “{snippet(shown.title)}”, begins at turn {start:,}.{carrying}")
        go_to(found, shown.start, "task")
        navigation.link(
            "prune", "Prune from here", session=found.session.id, task=found.session.messages[shown.start].id
        )
