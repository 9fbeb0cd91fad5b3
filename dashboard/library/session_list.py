"""The Library's table of sessions. It asks the store for one page at a time."""

from __future__ import annotations

from datetime import datetime
from pathlib import PurePath

import streamlit as st

from ctxlab.core.text.wording import CERTAINTY_MARKS, count, dollars, first_few, percent
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.mount import Event
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import note, side_by_side, snippet
from ctxlab.dashboard.library import selection
from ctxlab.dashboard.library.trends import trends
from ctxlab.dashboard.palette import BLUE, ORANGE, PINK, RED
from ctxlab.dashboard.shared import filtering, progress, searching
from ctxlab.dashboard.shared.picker import name_of
from ctxlab.storage.store import ORDERS, SessionInfo
from ctxlab.workspace import Workspace
from ctxlab.workspace.checks import Check

PAGE = 25
SUBAGENTS_SHOWN = 3
MORE = "subagents of "  # starts the id of the row that stands for the others

COLUMNS = (
    Column("Session", "wide", sort="title"),
    Column("Alignment", help="How close each reply is to the opening. A lasting dip is drift."),
    Column("Onsets", "right", "Lasting departures from the opening. + marks an incomplete check."),
    Column(
        "Conflicts",
        "right",
        "Likely contradictions that you have not dismissed. + marks an incomplete check.",
        "conflicts",
    ),
    Column(
        "Trouble", "right", "Loops, failed streaks, interruptions, repeated reads and lossy compactions.", "trouble"
    ),
    Column("Messages", "right", sort="messages"),
    Column("Tokens", "right", "The estimated size of all its messages.", "tokens"),
    Column("Cost", "right", f"Its own calls, in all periods. {CERTAINTY_MARKS}", "cost"),
    Column("Hit rate", "right", "The share of its prompt tokens that were read from the cache.", "hit_rate"),
    Column("Project", sort="project"),
    Column("Updated", "right", sort="updated"),
)


def sessions(workspace: Workspace) -> None:
    def sort(by: str, down: bool = True) -> None:
        navigation.update(sort=by, direction=None if down else "up")

    def react(event: Event) -> None:
        if event.action == "sort":
            sort(event.id, not descending if event.id == order else event.id not in ("title", "project"))
        elif event.action == "select":
            navigation.put("ticked", [*(id for id in selection.ticked(workspace) if id not in ids), *event.ids])

    def rows() -> list[Row]:
        top = store.sessions(query, order, descending, PAGE, shown.start, chosen=chosen, top_level=True)
        under = store.subagents([info.id for info in top], query, chosen)
        return [one for info in top for one in _family(workspace, info, under[info.id], whole=query == info.id)]

    store = workspace.store
    workspace.trouble.catch_up()
    chosen = filtering.filter_bar(workspace)
    with st.container():
        trends(store.trends(chosen))
    query, order = st.query_params.get("q", ""), navigation.choice("sort", ORDERS)
    descending = navigation.choice("direction", ("down", "up")) == "down"
    with side_by_side():
        st.text_input(
            "Search",
            type="search",
            placeholder="Search titles, tags and messages",
            label_visibility="collapsed",
            **navigation.bound("q", query, value=query),
        )
        worst = order == "worst"
        state = controlled("worst", worst, lambda on: sort("worst" if on else "updated"), value=worst)
        st.toggle("Worst first", help="The most trouble, onsets and likely contradictions first.", **state)
        _analyse(workspace)

    total, tools, place = store.count(query, chosen=chosen, top_level=True), st.container(), st.container()
    with side_by_side():
        subagents = store.count(query, chosen=chosen) - total
        note(count(total, "session") + (f" and {count(subagents, 'subagent')}" if subagents else ""), "muted")
        shown = navigation.pager("page", total, PAGE, ends=["q", "sort", "direction", *filtering.PARAMETERS])
    listed, ticked = rows(), selection.ticked(workspace)
    ids = {each.id for each in listed}
    with tools:
        selection.toolbar(workspace, ticked, ids)
    with place:
        if not listed:
            note("No session matches. Try fewer words, or a wider filter.", "info")
        elif opened := table(
            "Sessions", COLUMNS, listed, opens=True, selected=ticked, sort=order, descending=descending, on_event=react
        ):
            if opened.startswith(MORE):
                navigation.go("library", q=opened.removeprefix(MORE), **filtering.parameters(chosen))
            navigation.go("session", session=opened)
        failures = {
            gap.reason: None for info in store.infos(sorted(ids)) for gap in info.gaps.values() if gap.state == "failed"
        }
        if failures:
            note("\n".join(["Some checks could not run.", *first_few(list(failures), 3)]), "error")
    if query.strip():
        searching.in_library(workspace, query, chosen)
    progress.rerun_when_changed(rows, listed)


def _analyse(workspace: Workspace) -> None:
    def analyse() -> None:
        workspace.analyses.analyse_all(workspace.store.unchecked())

    idle = all(job.finished for job in workspace.jobs.in_lane("batch", "llm batch"))
    if idle and (waiting := workspace.store.count_unchecked()):
        st.button(f"Analyse {count(waiting, 'session')}", icon=":material/play_arrow:", on_click=analyse)


def _family(workspace: Workspace, parent: SessionInfo, subagents: list[SessionInfo], whole: bool) -> list[Row]:
    shown = subagents if whole or len(subagents) <= SUBAGENTS_SHOWN + 1 else subagents[:SUBAGENTS_SHOWN]
    rows = [row(workspace, parent), *(row(workspace, info, nested=True) for info in shown)]
    if hidden := len(subagents) - len(shown):
        rows.append(Row(MORE + parent.id, [Cell(f"↳ {hidden:,} more subagents", muted=True), *[""] * len(COLUMNS[1:])]))
    return rows


def row(workspace: Workspace, info: SessionInfo, nested: bool = False) -> Row:
    relation = "subagent" if info.subagent_of else "subagent or fork" if info.parent else ""
    about = [info.agent or info.format, relation, info.branch or PurePath(info.source).name]
    about += [f"#{tag.removeprefix('#')}" for tag in info.tags]
    cells: list[Cell | str] = [
        Cell("↳ " * nested + name_of(info), " · ".join(snippet(fact, 44) for fact in about if fact)),
        Cell("–", spark=info.sparkline or (), colour=BLUE if info.sparkline else "", muted=True),
        _finding(workspace.analyses.check(info, "drift"), RED),
        _finding(workspace.analyses.check(info, "conflicts"), PINK),
        _finding(workspace.trouble.check(info), ORANGE),
        f"{info.messages:,}",
        f"~{info.tokens:,}",
        _cost(workspace, info),
        "–" if info.hit_rate is None else percent(info.hit_rate),
        Cell(snippet(info.project or "–", 28)),
        _date(info.updated),
    ]
    return Row(info.id, cells)


def _cost(workspace: Workspace, info: SessionInfo) -> Cell:
    if info.cost_usd is None:
        return Cell("–")
    if not info.cost_usd and workspace.costs.is_copy(info.id):
        return Cell("copy", muted=True, help="Another session holds the same calls, and is billed for them.")
    return Cell(dollars(info.cost_usd, info.certainty))


def _finding(check: Check, colour: str) -> Cell:
    if check.found:
        more = "+" if check.state == "incomplete" else ""
        return Cell(f"{check.found}{more}", colour=colour, badge=True, help=check.reason)
    if check.state == "failed":
        return Cell(check.state, colour=ORANGE, badge=True, help=check.reason)
    return Cell("0" if check.state == "done" else check.state, muted=True, help=check.reason)


def _date(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")
    except (OverflowError, OSError, ValueError):  # a log's times are untrusted too
        return "–"
