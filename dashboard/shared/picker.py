"""Choosing the session that a page is about."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import streamlit as st

from ctxlab.core.model import Session
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.text import clean, note, side_by_side, snippet, title
from ctxlab.storage.filters import SessionFilter
from ctxlab.storage.store import SessionInfo
from ctxlab.workspace import Workspace

RECENT = 100  # sessions offered in a list; the Library finds the others


def name_of(info: SessionInfo) -> str:
    return snippet(info.title or PurePath(info.source).name or info.id, 80)


def options(workspace: Workspace, chosen: Sequence[str]) -> dict[str, str]:
    """Labels by id: the chosen sessions and the newest. Streamlit tells options apart by their labels."""
    infos = {info.id: info for info in workspace.store.sessions(limit=RECENT)}
    infos.update({id: workspace.store.info(id) for id in chosen if id not in infos})
    names = {id: snippet(name_of(info), 56) for id, info in infos.items()}
    repeats = Counter(names.values())
    return {id: name if repeats[name] == 1 else f"{name} ({clean(id)})" for id, name in names.items()}


def chosen_ids(workspace: Workspace) -> list[str]:
    """From the URL, or else the session last looked at, or else the newest. Says so if there is none."""
    asked = list(dict.fromkeys(st.query_params.get_all("session")))
    ids = [id for id in asked if id in workspace.store]
    if len(ids) < len(asked):
        note(f"This link names {count(len(asked) - len(ids), 'session')} that the store does not hold.", "warning")
    elif not ids:
        last = st.session_state.get("last-session", "")
        ids = [last] if last in workspace.store else [info.id for info in workspace.store.sessions(limit=1)]
        navigation.imply("session", ids)
        if not ids:
            note("There are no sessions yet. Add your own, or open a sample, in the Library.", "info")
    if not ids:
        navigation.link("library", "Go to the Library")
        st.stop()
    st.session_state["last-session"] = ids[0]
    return ids


def filtered_ids(workspace: Workspace, chosen: SessionFilter) -> list[str]:
    """The filter's newest sessions, unless the URL names its own. Without a filter, `chosen_ids`."""
    if not chosen or "session" in st.query_params:
        return chosen_ids(workspace)
    if (total := workspace.store.count(chosen=chosen)) > RECENT:
        note(f"The newest {RECENT} of the {total:,} sessions that match. `ctxlab compare` takes them all.", "muted")
    elif not total:
        note("No session matches the filter.", "muted")
    return [info.id for info in workspace.store.sessions(limit=RECENT, chosen=chosen)]


def _open(session_id: str) -> None:
    st.query_params.from_dict({"session": session_id})


def session_header(workspace: Workspace, links: dict[str, str], with_size: bool = True) -> Session:
    """The title and facts of the page's session, a way to another, and links to the other pages."""
    session_id = chosen_ids(workspace)[0]
    info, labels = workspace.store.info(session_id), options(workspace, [session_id])

    facts = [info.format, count(info.messages, "message"), count(info.turns, "turn")]
    facts += [f"~{info.tokens:,} tokens in its messages" * with_size, info.model or "", PurePath(info.source).name]
    with side_by_side():
        title(name_of(info), " · ".join(filter(None, facts)))
        for page, label in links.items():
            navigation.link(page, label, session=session_id)
        ids = list(labels)
        state = controlled("session-picker", session_id, _open, index=ids.index(session_id))
        st.selectbox("Session", ids, format_func=labels.__getitem__, label_visibility="collapsed", width=240, **state)
    return workspace.session(session_id)
