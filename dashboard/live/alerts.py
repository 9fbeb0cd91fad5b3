"""The Live page's alerts."""

from __future__ import annotations

from collections import Counter
from datetime import datetime

import streamlit as st

from ctxlab.core.trouble import LABELS
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.errors import guarded
from ctxlab.dashboard.components.mount import Event
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import heading, note, side_by_side, snippet
from ctxlab.dashboard.palette import GREY, PINK, RED, TROUBLE
from ctxlab.dashboard.shared.picker import name_of
from ctxlab.storage.alerts import Alert
from ctxlab.workspace import Workspace

PAGE = 5
COLOURS = {"onset": RED, "conflict": PINK, "refused": RED}
COLOURS |= {label.lower(): TROUBLE[kind] for kind, label in LABELS.items()}


def alerts(workspace: Workspace) -> None:
    def open_alert(event: Event) -> None:
        alert = next((alert for alert in listed if str(alert.key) == event.id), None)
        if alert is not None:
            stored.mark_read(alert.key)
            navigation.update(session=alert.session_id, message=alert.position, follow=None)

    stored = workspace.store.alerts
    total, unread, newest = stored.count(), stored.count(unread=True), stored.newest(1)
    if not workspace.live.folders and not total:
        return
    _announce(newest)
    with side_by_side():
        heading("Alerts", "New trouble, onsets, likely contradictions and refused prunings. Click one to see it.")
        if total:
            note(f"{unread:,} unread of {total:,}", "muted")
        if unread:
            st.button(
                "Mark all as read", type="tertiary", on_click=guarded(stored.mark_read), args=(newest[0].key, True)
            )
    if waiting := workspace.live.unfinished():
        states = ", ".join(f"{number:,} {state}" for state, number in sorted(Counter(waiting).items()))
        note(f"An alert may be missing, since not every check is done: {states}.", "muted")
    elif not total:
        note("None so far.", "muted")
    place = st.container()
    shown = navigation.pager("alerts", total, PAGE)
    if listed := stored.newest(len(shown), shown.start):
        with place:
            rows = [_row(workspace, alert) for alert in listed]
            table("Alerts", (Column("What", "wide"), Column("Kind")), rows, opens=True, on_event=open_alert)


def _announce(newest: list[Alert]) -> None:
    key = newest[0].key if newest else 0
    if key > st.session_state.setdefault("alerted", key):
        st.session_state["alerted"] = key
        st.toast("New alert", icon=":material/notifications:")


def _row(workspace: Workspace, alert: Alert) -> Row:
    facts = [
        "read" if alert.read else "unread",
        f"{datetime.fromtimestamp(alert.time):%Y-%m-%d %H:%M:%S}",
        name_of(workspace.store.info(alert.session_id)),
    ]
    kind = Cell(alert.kind, colour=COLOURS.get(alert.kind, GREY), badge=True)
    return Row(str(alert.key), [Cell(snippet(alert.text, 200), " · ".join(facts), muted=alert.read), kind])
