"""Saving under a name, and deleting. Nothing is replaced or deleted without a question, and both can be undone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

import streamlit as st

from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import Form
from ctxlab.dashboard.components.errors import keeping_error, show_error, tell
from ctxlab.dashboard.components.text import note, side_by_side, snippet
from ctxlab.storage.store import NameTakenError
from ctxlab.storage.trash import KEPT_DAYS, Deleted
from ctxlab.workspace import Workspace

PAGE = 8
KEPT = f"The Library keeps what is deleted or replaced under Recently deleted for {KEPT_DAYS} days."


class _Gone(NamedTuple):
    text: str
    keys: list[int]
    place: int = 0  # in its list


def save_asking(form: Form, save: Callable[[bool], object]) -> None:
    """For a form's button. `save` is told whether it may replace something; `ask_to_replace` finds that out."""
    with keeping_error(form.name):
        try:
            save(False)
        except NameTakenError as error:
            st.session_state[f"{form.name}-taken"] = str(error), partial(save, True)
        else:
            _saved(form)


def _saved(form: Form) -> None:
    st.session_state.pop(f"{form.name}-taken", None)
    form.reset()
    tell(form.name, "Saved.")


def ask_to_replace(form: Form) -> None:
    def replace() -> None:
        with keeping_error(form.name):
            save()
            _saved(form)

    show_error(form.name)
    if taken := st.session_state.get(f"{form.name}-taken"):
        why, save = taken
        note(f"{why} Replace it? {KEPT}", "warning")
        with side_by_side():
            st.button("Replace it", key=f"{form.name}-replace", on_click=replace)
            st.button("Cancel", key=f"{form.name}-cancel", on_click=_forget, args=(f"{form.name}-taken",))


def name_form(key: str, label: str, save: Callable[[str, bool], None]) -> None:
    def save_now(name: str, replace: bool) -> None:
        st.session_state[f"{key}-save"](name, replace)

    form = Form(key, {"name": ""})
    st.session_state[f"{key}-save"] = save  # "Replace it" saves what the page shows by then, not at the first click
    with st.form(key, border=False), st.container(horizontal=True, wrap=False):
        st.text_input(label, placeholder=label, label_visibility="collapsed", **form.field("name"))
        st.form_submit_button("Save", on_click=lambda: save_asking(form, partial(save_now, form["name"])))
    ask_to_replace(form)


def saved_list(
    workspace: Workspace,
    key: str,
    labels: dict[str, str],
    delete: Callable[[str], list[int]],
    reopen: Callable[[str], None] | None = None,
    open_now: Sequence[str] = (),
    unsaved: bool = False,
) -> None:
    """`labels` go by name. A deleted row leaves its Undo in its place, so that no other moves under the pointer.

    With `unsaved`, reopening would replace work that has no name, and so it asks first.
    """

    def open_saved(name: str, sure: bool) -> None:
        st.session_state[f"{key}-opening"] = None if sure else name
        if sure and reopen:
            reopen(name)

    def remove(name: str) -> None:
        with keeping_error(key):
            st.session_state[f"{key}-gone"] = _Gone(f"Deleted “{name}”.", delete(name), list(labels).index(name))
        _forget(f"{key}-asked")

    gone: _Gone | None = st.session_state.get(f"{key}-gone")
    for place, (name, label) in enumerate(labels.items()):
        if gone and gone.place == place:
            undo_row(workspace, key)
        with side_by_side(wrap=False):
            if st.session_state.get(f"{key}-asked") == name:
                note(f"Delete “{name}”?")
                st.button("Yes, delete", key=f"{key}-yes-{name}", type="primary", on_click=remove, args=(name,))
                st.button("No, keep it", key=f"{key}-no-{name}", on_click=_forget, args=(f"{key}-asked",))
                continue
            if unsaved and st.session_state.get(f"{key}-opening") == name:
                note(f"Reopen “{name}”? It replaces your changes, which are not saved under any name.")
                st.button(
                    "Yes, reopen", key=f"{key}-sure-{name}", type="primary", on_click=open_saved, args=(name, True)
                )
                st.button("No", key=f"{key}-stay-{name}", on_click=_forget, args=(f"{key}-opening",))
                continue
            note(label)
            if reopen is not None:
                click = partial(open_saved, name, not unsaved)
                st.button("Reopen", key=f"{key}-open-{name}", disabled=name in open_now, on_click=click)
            ask = partial(st.session_state.update, {f"{key}-asked": name})
            st.button("Delete", key=f"{key}-delete-{name}", type="tertiary", on_click=ask)
    if gone and gone.place >= len(labels):
        undo_row(workspace, key)
    show_error(key)


def offer_undo(key: str, text: str, keys: list[int]) -> None:
    st.session_state[f"{key}-gone"] = _Gone(text, keys)


def undo_row(workspace: Workspace, key: str) -> None:
    """Offers to restore what was last deleted here, for as long as it is in the trash."""

    def undo(keys: list[int]) -> None:
        with keeping_error(key):
            workspace.restore(keys)

    gone: _Gone | None = st.session_state.get(f"{key}-gone")
    if gone and any(item.key in gone.keys for item in workspace.store.trash.contents()):
        with side_by_side(wrap=False):
            note(gone.text, "muted")
            st.button("Undo", key=f"{key}-undo", icon=":material/undo:", on_click=undo, args=(gone.keys,))


def _forget(key: str) -> None:
    st.session_state.pop(key, None)


def trash(workspace: Workspace) -> None:
    def restore(key: int) -> None:
        with keeping_error("trash"):
            workspace.restore([key])

    def erase(keys: list[int]) -> None:
        with keeping_error("trash"):
            workspace.store.trash.erase(keys)

    items = workspace.store.trash.contents()
    if not items:
        return
    with st.popover("Recently deleted", icon=":material/restore_from_trash:", key="trash"), st.container(width=480):
        note(f"These stay in the store for {KEPT_DAYS} days. Erasing a session also empties the model cache.", "muted")
        show_error("trash")
        place = st.container()
        for row in navigation.pager("trash-page", len(items), PAGE):
            with place, side_by_side(wrap=False):
                note(_describe(items[row]))
                st.button("Restore", key=f"restore-{items[row].key}", on_click=restore, args=(items[row].key,))
        keys = [item.key for item in items]
        sure = st.checkbox(f"I want to erase {count(len(items), 'item')} for good", key=f"erase-{keys[0]}-{len(keys)}")
        st.button("Erase", disabled=not sure, on_click=erase, args=(keys,))


def _describe(item: Deleted) -> str:
    return f"{snippet(item.name, 70)} ({item.kind}, deleted {datetime.fromtimestamp(item.time):%Y-%m-%d %H:%M})"
