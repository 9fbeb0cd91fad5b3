"""A chat's facts over time, under the audited strategy. A click pins one."""

from __future__ import annotations

from collections import Counter

import streamlit as st

from ctxlab.core.editor.hand_plan import Choice, HandPlan
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.charts.common import chart
from ctxlab.dashboard.charts.facts import facts_over_time
from ctxlab.dashboard.components.errors import guarded
from ctxlab.dashboard.components.text import note, side_by_side
from ctxlab.dashboard.session import turn
from ctxlab.dashboard.session.findings import Findings
from ctxlab.dashboard.shared import progress
from ctxlab.dashboard.shared.strategy import tab_editing
from ctxlab.workspace import Workspace

ROWS = 16


def facts(workspace: Workspace, found: Findings, selected: int) -> None:
    @guarded
    def toggle_pin(position: float) -> None:
        id = session.messages[shown[round(position)].fact.index].id

        def toggled(plan: HandPlan) -> HandPlan:
            return plan.taking_back(id, "pin") if id in plan.pins else plan.choosing([id], Choice("pin"))

        editing.change(toggled)

    session = found.session
    editing = tab_editing(workspace, session)
    editing.previewed = None  # a pin must not store the strategy of a link that the Prune page showed
    if (timeline := turn.audited(workspace, session, "facts-replay")) is None:
        return
    conflicts = found.conflicts.conflicts if found.conflicts else []
    history = progress.outcome(workspace.replays.fact_history(timeline, conflicts), "facts")
    if history is None:
        return
    if found.conflicts is None:
        note("Contradictions have not been checked, so every fact counts as current.", "warning")
    last = Counter(row.states[-1] for row in history.rows)
    current = count(last["kept"] + last["lost"], "current fact")
    outdated = count(last["outdated, still sent"] + last["outdated, gone"], "outdated one")
    note(
        f"At the last turn, {timeline.replay.summary.strategy} has lost {last['lost']:,} of {current}, and still sends "
        f"{last['outdated, still sent']:,} of {outdated}."
    )
    if any(strategy.recalls for strategy in parse_spec(timeline.replay.summary.strategy)):
        note("It can recall a lost fact when asked about it. Fact recall, on Compare, counts those as kept.", "muted")
    changed = {fact for row in history.rows if row.fact.replaced_by for fact in (row.fact, row.fact.replaced_by)}
    lists = {
        "All": history.rows,
        "Lost": [row for row in history.rows if row.states[-1] == "lost"],
        "Changed": [row for row in history.rows if row.fact in changed],
        "Instructions": [row for row in history.rows if row.fact.kind == "instruction"],
    }
    place = st.container()
    with side_by_side():
        turn.change_strategy(workspace, "facts-audit")
        rows = lists[navigation.switch("facts", "Facts", list(lists))]
        shown = [rows[at] for at in navigation.pager("facts-page", len(rows), ROWS, ends=["facts", "session"])]
    with place:
        if not shown:
            note("There is no such fact.", "info")
            return
        pins = editing.plan.pins
        pinned = {row.fact.index for row in shown if session.messages[row.fact.index].id in pins}
        figure = facts_over_time(history.turns, shown, pinned, selected)
        # A new key forgets the last click, so that a second one on the same mark takes the pin back.
        chart(figure, f"facts-{len(editing.past)}", "Facts against turns", toggle_pin, along="y")
