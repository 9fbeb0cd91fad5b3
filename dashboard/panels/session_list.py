"""The Library's table of sessions. It asks the store for one page at a time."""

from __future__ import annotations

from datetime import datetime
from pathlib import PurePath
from typing import Literal

import streamlit as st

from ctxlab.core.text.wording import count, dollars, percent
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.layout import heading, side_by_side
from ctxlab.dashboard.components.mount import Event
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import clean, note, snippet
from ctxlab.dashboard.palette import BLUE, PINK, RED
from ctxlab.dashboard.panels import progress
from ctxlab.dashboard.panels.picker import name_of
from ctxlab.storage.store import ORDERS, SessionInfo
from ctxlab.workspace import Workspace
from ctxlab.workspace.wording import turn_of

PAGE = 25
HITS = 5
ALL_TAGS = "All tags"

COLUMNS = (
    Column("Session", "wide", sort="title"),
    Column("Alignment", help="How close each reply is to the opening. A lasting dip is drift."),
    Column("Onsets", "right", "Lasting departures from the opening. A dash means not checked, or not fully."),
    Column(
        "Conflicts",
        "right",
        "Contradictions that you have not dismissed. A dash means not checked, or not fully.",
        "conflicts",
    ),
    Column("Messages", "right", sort="messages"),
    Column("Tokens", "right", "The estimated size of all its messages.", "tokens"),
    Column(
        "Cost", "right", "Its recorded bill, input and output. ~ marks an estimate, for a log without usage.", "cost"
    ),
    Column("Hit rate", "right", "The share of its prompt tokens that were read from the cache.", "hit_rate"),
    Column("Updated", "right", sort="updated"),
)


def sessions(workspace: Workspace) -> None:
    store = workspace.store
    workspace.costs.catch_up()
    query, tags = st.query_params.get("q", ""), [ALL_TAGS, *store.tags()]
    tag, order = navigation.choice("tag", tags), navigation.choice("sort", ORDERS)
    descending = navigation.choice("direction", ("down", "up")) == "down"
    ticked: dict[str, None] = st.session_state.setdefault("ticked", {})

    def analyse() -> None:
        workspace.analyses.analyse_all(store.unchecked())

    def sort(by: str, down: bool = True) -> None:
        navigation.put("sort", by)
        navigation.put("direction", None if down else "up")
        st.session_state["library-page"] = 1

    with side_by_side():
        st.text_input(
            "Search",
            type="search",
            placeholder="Search titles, tags and messages",
            label_visibility="collapsed",
            **navigation.bound("q", query, value=query),
        )
        if len(tags) > 1:
            navigation.select("tag", "Tag", tags, clean, width=170)
        worst = order == "worst"
        state = navigation.controlled("worst", worst, lambda on: sort("worst" if on else "updated"), value=worst)
        st.toggle("Worst first", help="The most onsets and contradictions first.", **state)
        idle = all(job.finished for job in workspace.jobs.in_lane("batch"))
        if idle and (waiting := store.count_unchecked()):
            st.button(f"Analyse {count(waiting, 'session')}", icon=":material/play_arrow:", on_click=analyse)
    _selection(workspace, ticked)

    wanted = None if tag == ALL_TAGS else tag
    total, place = store.count(query, wanted), st.container()
    with side_by_side():
        note(count(total, "session"), "muted")
        shown = navigation.pager("library-page", total, PAGE)

    def listed() -> list[SessionInfo]:
        return store.sessions(query, wanted, order, descending, limit=PAGE, offset=shown.start)

    def react(event: Event) -> None:
        if event.action == "sort":
            sort(event.id, not descending if event.id == order else event.id != "title")
        elif event.action == "select":
            for info in infos:
                ticked.pop(info.id, None)
            ticked.update(dict.fromkeys(event.ids))

    infos = listed()
    with place:
        if not infos:
            note("No session matches. Try fewer words, or another tag.", "info")
        elif opened := table(
            "Sessions",
            COLUMNS,
            [row(info) for info in infos],
            opens=True,
            selected=ticked,
            sort=order,
            descending=descending,
            on_event=react,
        ):
            navigation.go("session", session=opened)
    if query.strip():
        _hits(workspace, query)
    progress.rerun_when_changed(listed, infos)


def row(info: SessionInfo) -> Row:
    about = [info.format, "subagent or fork" if info.parent else "", PurePath(info.source).name]
    about += [f"#{tag}" for tag in info.tags]
    cells: list[Cell | str] = [
        Cell(name_of(info), " · ".join(snippet(fact, 44) for fact in about if fact)),
        Cell("–", spark=info.sparkline or (), colour=BLUE if info.sparkline else "", muted=True),
        _finding(info.onsets, RED),
        _finding(info.conflicts, PINK),
        f"{info.messages:,}",
        f"~{info.tokens:,}",
        "–" if info.cost_usd is None else f"{'~' if info.cost_estimated else ''}{dollars(info.cost_usd)}",
        "–" if info.hit_rate is None else percent(info.hit_rate),
        _date(info.updated),
    ]
    return Row(info.id, cells)


def _finding(number: int | None, colour: str) -> Cell:
    return Cell(str(number), colour=colour, badge=True) if number else Cell("–" if number is None else "0", muted=True)


def _date(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")
    except (OverflowError, OSError, ValueError):  # a log's times are untrusted too
        return "–"


def _selection(workspace: Workspace, ticked: dict[str, None]) -> None:
    ids = [id for id in ticked if id in workspace.store]

    def tag() -> None:
        for id in ids:
            added = st.session_state["new-tag"].split(",")
            workspace.store.set_tags(id, [*workspace.store.info(id).tags, *added])

    def untag() -> None:
        for id in ids:
            workspace.store.set_tags(id, [])

    def delete() -> None:
        for id in ids:
            workspace.store.delete(id)
        ticked.clear()

    # Always drawn, so that the table does not jump under the pointer at the first tick.
    with side_by_side():
        kind: Literal["primary", "secondary"] = "primary" if ids else "secondary"
        if st.button("Compare strategies", icon=":material/balance:", disabled=not ids, type=kind):
            navigation.go("compare", session=ids)
        with (
            st.popover("Tag", icon=":material/sell:", disabled=not ids),
            st.form("tag", border=False, clear_on_submit=True),
        ):
            st.text_input("Tags, with commas between", key="new-tag")
            with st.container(horizontal=True):
                st.form_submit_button("Add", on_click=tag)
                st.form_submit_button("Remove all tags", type="tertiary", on_click=untag)
        with st.popover("Delete", icon=":material/delete:", disabled=not ids, key=f"delete-{bool(ids)}"):
            selection = count(len(ids), "session")
            note(f"This removes {selection} from the store, with any plans and dismissals. The files stay.")
            st.button("Delete from the store", type="primary", on_click=delete)
        if ids:
            st.button(f"Untick {len(ids):,}", type="tertiary", on_click=ticked.clear)


def _hits(workspace: Workspace, query: str) -> None:
    hits = workspace.store.search(query, HITS)
    if not hits:
        return
    heading("Matching messages")
    rows = [Row(str(at), [snippet(hit.title, 60), snippet(hit.snippet, 240)]) for at, hit in enumerate(hits)]
    if opened := table("Matching messages", (Column("Session", "wide"), Column("Message", "wide")), rows, opens=True):
        hit = hits[int(opened)]
        session = workspace.session(hit.session_id)
        index = next((at for at, message in enumerate(session.messages) if message.id == hit.message_id), 0)
        navigation.go("session", session=hit.session_id, turn=turn_of(session.turns, index))
