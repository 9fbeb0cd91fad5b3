"""The messages that a search finds, in the Library and within a session."""

from __future__ import annotations

import json

import streamlit as st

from ctxlab.core.model import Session
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import heading, marked, note, side_by_side, snippet
from ctxlab.dashboard.shared.filtering import PARAMETERS
from ctxlab.storage.filters import SessionFilter
from ctxlab.storage.store import Hit
from ctxlab.workspace import Workspace
from ctxlab.workspace.wording import turn_of

LIBRARY_PAGE, SESSION_PAGE = 10, 4


def _excerpt(hit: Hit, query: str) -> Cell:
    text = snippet(hit.snippet, 400)
    return Cell(text, marked=marked(text, query))


def _place(session: Session, message_id: str) -> dict[str, int]:
    """The parameters that put a message in view."""
    index = next((at for at, message in enumerate(session.messages) if message.id == message_id), 0)
    return {"turn": turn_of(session.turns, index), "message": index}


def in_library(workspace: Workspace, query: str, chosen: SessionFilter) -> None:
    total = workspace.store.count_hits(query, chosen=chosen)
    if not total:
        return
    heading(f"Matching messages ({total:,})")
    place = st.container()
    shown = navigation.pager("hits", total, LIBRARY_PAGE, ends=["q", *PARAMETERS])
    hits = workspace.store.search(query, len(shown), chosen=chosen, offset=shown.start)
    rows = [
        Row(json.dumps([hit.session_id, hit.message_id]), [snippet(hit.title, 60), _excerpt(hit, query)])
        for hit in hits
    ]
    with place:
        columns = Column("Session", "wide"), Column("Message", "wide")
        if opened := table("Matching messages", columns, rows, opens=True):
            session_id, message_id = json.loads(opened)
            navigation.go(
                "session", session=session_id, find=query, **_place(workspace.session(session_id), message_id)
            )


def in_session(workspace: Workspace, session: Session, focus: int | None) -> None:
    def find(query: str) -> None:
        first = workspace.store.search(query, 1, session.id)
        navigation.update(find=query, **(_place(session, first[0].message_id) if first else {}))

    query = st.query_params.get("find", "")
    with side_by_side():
        label = "Search this session"
        state = controlled("find", query, find, value=query)
        st.text_input(label, type="search", placeholder=label, label_visibility="collapsed", **state)
        if not query.strip():
            return
        total = workspace.store.count_hits(query, session.id)
        note(count(total, "matching message") if total else "No message matches.", "muted")
    place = st.container()
    shown = navigation.pager("hits", total, SESSION_PAGE, ends=["find"])
    rows = []
    for hit in workspace.store.search(query, len(shown), session.id, offset=shown.start):
        index = _place(session, hit.message_id)["message"]
        rows.append(Row(hit.message_id, [f"#{index}", _excerpt(hit, query)], current=index == focus))
    if rows:
        with place:
            table(
                "Matching messages",
                (Column("Message"), Column("Match", "wide")),
                rows,
                opens=True,
                on_event=lambda event: navigation.update(**_place(session, event.id)),
            )
