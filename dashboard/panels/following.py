"""The Live page's parts: watched sessions, their alerts, and checks of what is pasted or typed."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from itertools import islice

import streamlit as st

from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.charts.timeline import TimelineData, timeline
from ctxlab.dashboard.components.chart import chart
from ctxlab.dashboard.components.errors import keeping_error, show_error
from ctxlab.dashboard.components.layout import heading, side_by_side
from ctxlab.dashboard.components.mount import Event
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import note, snippet
from ctxlab.dashboard.palette import GREY, PINK, RED
from ctxlab.dashboard.panels import findings, overview, progress, session_list, turn
from ctxlab.dashboard.panels.picker import name_of
from ctxlab.workspace import Workspace

LISTED = 6
ALERTS = 4
KINDS = ("A conversation", "RAG chunks")
ALERT_COLOURS = {"onset": RED, "conflict": PINK, "not checked": GREY}


def _recent(workspace: Workspace) -> list[str]:
    changed = dict(workspace.live.changed)
    newest = (id for id in sorted(changed, key=changed.__getitem__, reverse=True) if id in workspace.store)
    return list(islice(newest, LISTED))


def state(workspace: Workspace) -> object:
    """Changes whenever the page would."""
    live = workspace.live
    return [workspace.store.info(id) for id in _recent(workspace)], list(live.alerts)[:1], live.problems


def _current(workspace: Workspace) -> str | None:
    """The session that the user chose, or else whichever changed last."""
    asked = st.query_params.get("session", "")
    return asked if asked in workspace.store else next(iter(_recent(workspace)), None)


def watched(workspace: Workspace) -> None:
    for problem in workspace.live.problems[:3]:
        note(problem, "warning")
    infos, current = [workspace.store.info(id) for id in _recent(workspace)], _current(workspace)
    if not infos:
        if workspace.live.folders:
            note("No session has appeared in these folders yet.", "muted")
        else:
            note("Nothing is watched. Name the folder that your app or agent writes to.", "muted")
        return
    rows = [Row(info.id, session_list.row(info).cells[:4], info.id == current) for info in infos]
    columns = [Column(column.label, column.align, column.help) for column in session_list.COLUMNS[:4]]
    table("Watched sessions", columns, rows, opens=True, on_event=_follow)


def alerts(workspace: Workspace) -> None:
    if not workspace.live.folders and not workspace.live.alerts:
        return
    heading("Alerts", "Each new onset and contradiction in a watched session, once.")
    raised = [alert for alert in list(workspace.live.alerts)[:ALERTS] if alert.session_id in workspace.store]
    if raised and raised[0].time > st.session_state.setdefault("alerted", raised[0].time):
        st.toast(f"New alert: {raised[0].kind}", icon=":material/notifications:")
    st.session_state["alerted"] = raised[0].time if raised else 0.0
    if not raised:
        note("None so far.", "muted")
        return
    rows = []
    for alert in raised:
        origin = f"{datetime.fromtimestamp(alert.time):%H:%M:%S} · {name_of(workspace.store.info(alert.session_id))}"
        kind = Cell(alert.kind, colour=ALERT_COLOURS[alert.kind], badge=True)
        rows.append(Row(alert.session_id, [Cell(snippet(alert.text, 200), origin), kind]))
    table("Alerts", (Column("What", "wide"), Column("Kind")), rows, opens=True, on_event=_follow)


def _follow(event: Event) -> None:
    navigation.put("session", event.id)


def _attempt(key: str, make: Callable[[], str]) -> None:
    with keeping_error(key):
        navigation.put("session", make())


def paste(workspace: Workspace) -> None:
    def check() -> str:
        return workspace.live.paste(st.session_state["pasted"], chunks=st.session_state["pasted-kind"] == KINDS[1])

    heading("Check some text", "It is added to the Library too.")
    with st.form("paste", border=False):
        st.segmented_control(
            "It is", KINDS, default=KINDS[0], required=True, key="pasted-kind", label_visibility="collapsed"
        )
        st.text_area(
            "Text to check",
            key="pasted",
            height=150,
            label_visibility="collapsed",
            placeholder="User: …\nAssistant: …\n\nJSON messages work too. Put a blank line between chunks.",
        )
        st.form_submit_button("Check", type="primary", on_click=_attempt, args=("paste", check))
    show_error("paste")


def followed(workspace: Workspace) -> None:
    session_id = _current(workspace)
    if session_id is None:
        note("Watch a folder or paste some text, and its check appears here.", "info")
        return
    info, session = workspace.store.info(session_id), workspace.session(session_id)
    found = findings.Findings.of(workspace, session)
    with side_by_side(wrap=False):
        with st.container(gap=None):
            note(name_of(info), "lead")
            note(f"{count(len(session.messages), 'message')} · {count(len(found.turns), 'turn')}", "muted")
        if "session" in st.query_params and _recent(workspace):
            st.button("Follow the newest", type="tertiary", on_click=navigation.put, args=("session", None))
        navigation.link("session", "Open", session=session_id)
    overview.summary(found)
    if found.turns:
        progress.status(found.drift_job, "drift", found.drift is not None, "Drift was not checked.")
        progress.status(found.profile_job, "profile", found.profile is not None)
        data = TimelineData(session, found.turns, found.drift, found.conflicts, found.profile)
        chart(timeline(data, None, session.format == "decay", height=300), "live-timeline", "The session's timeline")
    turn.transcript(session, len(session.messages) - 1, "live")
    _add_message(workspace, session_id, session.format == "chunks")
    findings.contradictions(workspace, found, linked=False)


def _add_message(workspace: Workspace, session_id: str, chunks: bool) -> None:
    def add() -> str:
        return workspace.live.add_message(
            session_id, st.session_state.get("added-role", "user"), st.session_state["added"]
        )

    with st.form("add-message", border=False, clear_on_submit=True), st.container(horizontal=True, wrap=False):
        if not chunks:
            st.selectbox("Role", ("user", "assistant"), key="added-role", label_visibility="collapsed", width=130)
        what = "chunk" if chunks else "message"
        st.text_input(
            f"Add a {what}",
            key="added",
            placeholder=f"Add a {what}, to a copy of this session",
            label_visibility="collapsed",
        )
        st.form_submit_button("Add and check", on_click=_attempt, args=("add", add))
    show_error("add")
