"""The Live page's parts: watched sessions, and checks of what is pasted or typed."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter

import streamlit as st

from ctxlab.core.text.wording import count, first_few
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import Form, controlled
from ctxlab.dashboard.charts.common import chart
from ctxlab.dashboard.charts.timeline import timeline
from ctxlab.dashboard.components.errors import keeping_error, show_error
from ctxlab.dashboard.components.mount import Event
from ctxlab.dashboard.components.table import Column, Row, table
from ctxlab.dashboard.components.text import heading, note, side_by_side, title
from ctxlab.dashboard.cost import sections
from ctxlab.dashboard.library import session_list
from ctxlab.dashboard.session import findings, overview, trouble, turn
from ctxlab.dashboard.session.contradictions import contradictions
from ctxlab.dashboard.shared import progress
from ctxlab.dashboard.shared.picker import name_of
from ctxlab.workspace import Workspace
from ctxlab.workspace.checks import KINDS

PAGE = 6
TEXTS = ("A conversation", "RAG chunks")
_FINDINGS = itemgetter(0, 2, 3, 4)  # of the Library's columns: the name and the counts


def current(workspace: Workspace) -> str | None:
    """The session to show. It changes by itself only if the user asked to follow the newest."""
    watched = workspace.live.watched[:1]
    asked = [st.query_params.get("session", ""), st.session_state.get("followed", "")]
    candidates = [*watched, *asked] if st.query_params.get("follow") else [*asked, *watched]
    session_id = next(iter(workspace.store.held(candidates)), None)
    st.session_state["followed"] = session_id or ""
    return session_id


def state(workspace: Workspace) -> object:
    """Changes whenever the page would."""
    live, store, shown = workspace.live, workspace.store, current(workspace)
    ids = [*live.watched[:PAGE], *([shown, *live.pasted_with(shown)[:PAGE]] if shown else [])]
    infos = [store.info(id) for id in ids]
    checks = [workspace.analyses.check(info, kind) for info in infos for kind in KINDS]
    alerts = store.alerts.newest(1), store.alerts.count()
    return infos, checks, alerts, live.folders, live.problems, sorted(live.unfinished())


def watched(workspace: Workspace, shown: str | None) -> None:
    if problems := workspace.live.problems:
        note("\n".join(first_few(problems, 3)), "warning")
    if ids := workspace.live.watched:
        _sessions(workspace, "Watched sessions", ids, shown)
    elif workspace.live.folders:
        note("No session has appeared in these folders yet.", "muted")
    else:
        note("Nothing is watched. Name the folder that your app or agent writes to, or start ctxlab proxy.", "muted")


def _sessions(workspace: Workspace, label: str, ids: Sequence[str], shown: str | None) -> None:
    def show(event: Event) -> None:
        navigation.update(session=event.id, follow=None)

    place = st.container()
    with side_by_side():
        note(count(len(ids), "session"), "muted")
        listed = navigation.pager(label.split()[0].lower(), len(ids), PAGE)
    infos = [workspace.store.info(ids[row]) for row in listed]
    rows = [Row(info.id, _FINDINGS(session_list.row(workspace, info).cells), info.id == shown) for info in infos]
    columns = [Column(column.label, column.align, column.help) for column in _FINDINGS(session_list.COLUMNS)]
    with place:
        table(label, columns, rows, opens=True, on_event=show)


def paste(workspace: Workspace) -> None:
    def check() -> None:
        with keeping_error("paste"):
            first = workspace.live.paste(st.session_state["pasted"], st.session_state["pasted-kind"] == TEXTS[1])
            workspace.live.check(workspace.live.pasted_with(first))
            navigation.update(session=first, follow=None)

    heading("Check some text", "It is added to the Library too.")
    with st.form("paste", border=False):
        st.segmented_control(
            "It is", TEXTS, default=TEXTS[0], required=True, key="pasted-kind", label_visibility="collapsed"
        )
        st.text_area(
            "Text to check",
            key="pasted",
            height=150,
            label_visibility="collapsed",
            placeholder="User: …\nAssistant: …\n\nJSON messages work too. Chunks go one to a line, or to a paragraph.",
        )
        st.form_submit_button("Check", type="primary", on_click=check)
    show_error("paste")


def followed(workspace: Workspace, session_id: str | None) -> None:
    def follow(on: bool) -> None:
        navigation.update(follow="newest" if on else None, session=None if on else session_id)

    if session_id is None:
        note("Watch a folder or paste some text, and its check appears here.", "info")
        return
    with st.container():
        if len(pasted := workspace.live.pasted_with(session_id)) > 1:
            note(f"The pasted text holds {len(pasted):,} conversations. Each is checked by itself.", "info")
            _sessions(workspace, "Pasted sessions", pasted, session_id)
    info, session = workspace.store.info(session_id), workspace.session(session_id)
    found = findings.Findings.of(workspace, session)
    if info.gaps and not info.checked:
        workspace.live.check_again_later(session_id)
    chunks, following = session.format == "chunks", bool(st.query_params.get("follow"))
    with side_by_side():
        size = f"{count(len(session.messages), 'message')} · {count(len(found.turns), 'turn')}"
        title(name_of(info), count(len(session.messages), "chunk") if chunks else size, "lead")
        if workspace.live.folders:
            st.toggle("Follow the newest", **controlled("follow", following, follow, value=following))
        navigation.link("session", "Open", session=session_id)
    overview.summary(found)
    with st.container():
        if checkpoints := session.meta.get("checkpoints"):
            note(f"A plug-in compacted this session {count(len(checkpoints), 'time')}, with no model call.", "muted")
        if session.format == "journal" or checkpoints:
            sections.bill_and_saving(workspace, session_id)
    with st.container():
        if found.turns:
            findings.gaps(workspace, found, "drift")
            progress.status(found.profile_job, "profile", found.profile is not None)
            figure = timeline(overview.timeline_data(found), None, session.format == "decay", height=380)
            chart(figure, "live-timeline", "The session's timeline")
    navigation.ends_with("message", "session", "follow")
    turn.transcript(session, len(session.messages) - 1, "live")
    if not following:  # or the session could change while the user types
        _add_message(workspace, session_id, chunks)
    with st.container():
        if found.has_trouble:
            trouble.trouble(found, linked=False)
    if found.has_conflicts:
        contradictions(workspace, found, linked=False)
    else:
        findings.remarks(found.conflicts)


def _add_message(workspace: Workspace, session_id: str, chunks: bool) -> None:
    def add() -> None:
        with keeping_error("add"):
            role = st.session_state.get("added-role", "user")
            navigation.put("session", workspace.live.add_message(session_id, role, form["text"]))
            form.reset()

    form, what = Form(f"add-{session_id}", {"text": ""}), "chunk" if chunks else "message"
    with st.form("add-message", border=False), st.container(horizontal=True):
        if not chunks:
            st.selectbox("Role", ("user", "assistant"), key="added-role", label_visibility="collapsed", width=130)
        hint = f"Add a {what}, to a copy of this session"
        st.text_input(f"Add a {what}", placeholder=hint, label_visibility="collapsed", **form.field("text"))
        st.form_submit_button("Add and check", on_click=add)
    show_error("add")
