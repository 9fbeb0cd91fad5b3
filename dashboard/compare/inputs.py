"""What the Compare page compares: sessions and strategies, or a saved comparison."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import streamlit as st

from ctxlab.core.errors import SpecError
from ctxlab.core.replay.comparison import AGENT_SPECS, Comparison
from ctxlab.core.strategies.registry import strategies
from ctxlab.core.text.wording import first_few
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import controlled
from ctxlab.dashboard.components.text import clean, note, side_by_side
from ctxlab.dashboard.shared import filtering, picker, progress, saving
from ctxlab.dashboard.shared.strategy import may_run, spec_editor
from ctxlab.workspace import Workspace

MOST = 6


class Shown(NamedTuple):
    comparison: Comparison
    session_ids: list[str]
    specs: list[str]
    saved_as: str | None


def chosen(workspace: Workspace) -> Shown | None:
    """Draws the choices, and returns their comparison once there is one."""
    if (name := st.query_params.get("saved")) is not None:
        return _saved(workspace, name)
    cleared = "cleared" in st.query_params and "session" not in st.query_params
    narrowed = filtering.filter_bar(workspace)
    for name in ("session", "cleared"):
        navigation.ends_with(name, *filtering.PARAMETERS)
    ids = [] if cleared else picker.filtered_ids(workspace, narrowed)
    specs = _specs(workspace, ids)
    labels = picker.options(workspace, ids)
    with st.container(horizontal=True, vertical_alignment="top"):
        st.multiselect(
            f"Sessions ({len(ids)})",
            list(labels),
            format_func=labels.__getitem__,
            select_all=True,
            wrap=False,
            **controlled("sessions", ids, _choose_sessions, default=ids),
        )
        st.multiselect(
            "Strategies",
            list(dict.fromkeys([*specs, *AGENT_SPECS, "mask:keep=10", *strategies()])),
            max_selections=MOST,
            accept_new_options=True,
            select_all=False,
            wrap=True,
            help="Pick two to six, or type a spec such as dedupe+window:budget=32000.",
            format_func=clean,
            **controlled("specs", specs, lambda new: navigation.put("s", new or ["none"]), default=specs),
        )
    with st.container(horizontal=True):
        _builder(workspace, specs)
        _reopen(workspace)
    if not ids or len(specs) < 2:
        note("Choose at least two strategies to compare." if ids else "Choose at least one session.", "info")
        return None
    if not may_run(workspace, ids, specs, "compare"):
        return None
    job = workspace.replays.comparison(ids, specs)
    comparison = progress.outcome(job, "comparison")
    if comparison is not None and any(failure.strategy for failure in comparison.failures):
        progress.retry_button(job, "comparison")
    return None if comparison is None else Shown(comparison, ids, specs, None)


def _choose_sessions(ids: list[str]) -> None:
    navigation.update(session=ids, cleared=None if ids else "yes")


def _specs(workspace: Workspace, ids: list[str]) -> list[str]:
    specs = []
    for spec in st.query_params.get_all("s") or workspace.replays.usual_specs(ids):
        try:
            specs.append(workspace.replays.checked(spec))
        except SpecError as error:
            note(str(error), "error")
    return list(dict.fromkeys(specs))[:MOST]


def add_spec(specs: list[str], spec: str) -> None:
    navigation.put("s", list(dict.fromkeys([*specs, spec])))


def _builder(workspace: Workspace, specs: list[str]) -> None:
    builder = st.popover("Build a strategy", icon=":material/tune:", key="builder", on_change="rerun", type="tertiary")
    if builder.open:
        with builder, st.container(width=380):
            spec = st.session_state.get("built", "mask")
            spec_editor(workspace, "builder-spec", spec, lambda new: st.session_state.update(built=new))
            # Not a callback, which could run before that of a value typed just before the click.
            if st.button("Add to the comparison", type="primary", disabled=len(specs) >= MOST, key="add-built"):
                add_spec(specs, spec)
                st.rerun()


def _reopen(workspace: Workspace) -> None:
    def reopen(name: str) -> None:
        st.query_params.from_dict({"saved": name})

    names = {name: name for name in workspace.saved.comparison_names()}
    with st.popover("Saved comparisons", icon=":material/bookmark:", type="tertiary"), st.container(width=420):
        saving.saved_list(workspace, "comparisons", names, workspace.saved.delete_comparison, reopen)
        if not names:
            note("None is saved. Save or export, under the table, keeps one.", "muted")


def _saved(workspace: Workspace, name: str) -> Shown:
    comparison = workspace.saved.comparison(name)
    ids = workspace.store.held(list(comparison.sessions))
    specs = [summary.strategy for summary in comparison.summaries]
    with side_by_side():
        note(f"“{name}”, with its figures as they were when it was saved.", "muted")
        run = partial(st.query_params.from_dict, {"session": ids, "s": specs})
        st.button("Run it again", icon=":material/refresh:", disabled=not ids, on_click=run)
        st.button("New comparison", type="tertiary", on_click=st.query_params.clear)
    if gone := [title for id, title in comparison.sessions.items() if id not in ids]:
        rest = f"A new run would leave {'it' if len(gone) == 1 else 'them'} out." if ids else "It cannot be run again."
        note(f"No longer in the store: {'; '.join(first_few(gone, 5))}. {rest}", "warning")
    return Shown(comparison, ids, specs, name)
