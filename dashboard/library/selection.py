"""What can be done with the sessions that are ticked in the Library."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from pathlib import PurePath
from typing import Literal

import streamlit as st

from ctxlab.core.text.wording import count, first_few
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import Form
from ctxlab.dashboard.components.errors import keeping_error, show_error
from ctxlab.dashboard.components.text import note, side_by_side
from ctxlab.dashboard.library import add_sessions
from ctxlab.dashboard.shared import saving
from ctxlab.dashboard.shared.picker import name_of
from ctxlab.storage.store import SessionInfo
from ctxlab.workspace import Workspace

NAMED = 30  # sessions that the question before a delete lists


def ticked(workspace: Workspace) -> list[str]:
    return workspace.store.held(list(dict.fromkeys(st.query_params.get_all("ticked"))))


def toolbar(workspace: Workspace, ids: list[str], listed: Collection[str]) -> None:
    """Always drawn, so that the table does not jump under the pointer at the first tick."""
    infos = [workspace.store.info(id) for id in ids]
    with side_by_side():
        kind: Literal["primary", "secondary"] = "primary" if ids else "secondary"
        if st.button("Compare strategies", icon=":material/balance:", disabled=not ids, type=kind, key="compare"):
            navigation.go("compare", session=ids)
        with st.popover("Tag", icon=":material/sell:", disabled=not ids), st.container(width=340):
            _tags(workspace, infos)
        with st.popover("Delete", icon=":material/delete:", disabled=not ids, key=f"delete-{ids}"):
            _delete(workspace, infos, listed)
        st.button(
            "Read again",
            icon=":material/refresh:",
            disabled=not ids,
            help="Read their records with today's readers. Tags, plans and rulings stay.",
            on_click=add_sessions.start_import,
            args=(workspace, partial(workspace.importer.again, ids)),
        )
        if ids:
            st.button(f"Untick {len(ids):,}", type="tertiary", on_click=navigation.put, args=("ticked", None))
        if hidden := [id for id in ids if id not in listed]:
            note(f"{len(hidden):,} of them {'is' if len(hidden) == 1 else 'are'} not in the list below.", "muted")
    show_error("selection")
    saving.undo_row(workspace, "selection")


def _tags(workspace: Workspace, infos: Sequence[SessionInfo]) -> None:
    def change(add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
        with keeping_error("selection"):
            workspace.store.change_tags([info.id for info in infos], add, remove)
            form.reset()

    form = Form("tag", {"tags": ""})
    with st.form("tag", border=False), st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        st.text_input("Tags, with commas between", **form.field("tags"))
        st.form_submit_button("Add", on_click=lambda: change(add=form["tags"].split(",")))
    for tag in sorted({tag for info in infos for tag in info.tags}):
        with side_by_side(wrap=False):
            note(f"#{tag.removeprefix('#')}")
            st.button("Remove", key=f"untag-{tag}", type="tertiary", on_click=partial(change, remove=[tag]))


def _described(info: SessionInfo) -> str:
    """Titles repeat, so the date, size and file tell sessions apart."""
    facts = f"{datetime.fromtimestamp(info.updated):%Y-%m-%d %H:%M}", count(info.messages, "message")
    return f"{name_of(info)} ({', '.join(filter(None, [*facts, PurePath(info.source).name]))})"


def _delete(workspace: Workspace, infos: Sequence[SessionInfo], listed: Collection[str]) -> None:
    def delete(going: Sequence[SessionInfo]) -> None:
        with keeping_error("selection"):
            keys = workspace.store.trash.put_sessions([info.id for info in going])
            names = ", ".join(first_few([f"“{name_of(info)}”" for info in going], 3))
            saving.offer_undo("selection", f"Deleted {names}.", keys)
            navigation.put("ticked", None)

    shown = [info for info in infos if info.id in listed]
    names = [f"• {_described(info)}" + ("" if info in shown else ", not in the list below") for info in infos]
    note(f"This deletes {count(len(infos), 'session')}, with any tags, plans, anchors and rulings:")
    note("\n".join(first_few(names, NAMED)))
    note(f"The files stay, and are no longer followed. {saving.KEPT}", "muted")
    if len(shown) == len(infos):
        st.button("Delete from the store", type="primary", on_click=delete, args=(infos,))
        return
    with side_by_side():
        if shown:
            st.button(f"Delete only the {len(shown):,} in the list", type="primary", on_click=delete, args=(shown,))
        st.button(f"Delete all {len(infos):,}", on_click=delete, args=(infos,))
