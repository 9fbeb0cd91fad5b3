"""Getting sessions into the store: samples, uploads, paths and watched folders."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from ctxlab.core.formats.discover import find_logs
from ctxlab.core.progress import Progress
from ctxlab.core.text.wording import first_few
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.errors import guarded, keeping_error, show_error
from ctxlab.dashboard.components.text import note, side_by_side
from ctxlab.dashboard.shared import progress
from ctxlab.sample_sessions import SAMPLES
from ctxlab.storage.importing import Imported
from ctxlab.workspace import Workspace

PROBLEMS_SHOWN = 50


def start_import(workspace: Workspace, run: Callable[[Progress], Imported]) -> None:
    """Its report takes the place of the earlier ones."""
    for job in workspace.jobs.in_lane("import"):
        if job.finished:
            workspace.jobs.forget(job)
    workspace.import_job(run)


def sample_cards(workspace: Workspace) -> None:
    for start in range(0, len(SAMPLES), 3):
        for column, sample in zip(st.columns(3, border=True), SAMPLES[start : start + 3], strict=False):
            with column:
                if st.button(sample.title, icon=":material/arrow_forward:", icon_position="right", width="stretch"):
                    navigation.go("session", session=workspace.importer.samples([sample]).ids[0])
                note(sample.description, "muted")
    _all_samples(workspace)


def _all_samples(workspace: Workspace) -> None:
    def add() -> None:
        start_import(workspace, lambda progress: workspace.importer.samples(SAMPLES))

    st.button("Add all the samples", icon=":material/library_add:", help="They are model-written.", on_click=add)


def own_sessions(workspace: Workspace, with_samples: bool) -> None:
    def uploaded() -> None:
        # A run that was interrupted reports the same change again, with the same files or with none.
        taken: set[str] = st.session_state.setdefault("uploaded", set())
        if new := [file for file in st.session_state.get(key) or () if file.file_id not in taken]:
            taken.update(file.file_id for file in new)
            files = [(file.name, file.getvalue()) for file in new]
            start_import(workspace, lambda progress: workspace.importer.uploads(files))

    def from_path() -> None:
        if text := _typed_path("import-path"):
            start_import(workspace, partial(workspace.importer.paths, [Path(text)]))

    def found() -> None:
        if logs := find_logs():
            start_import(workspace, partial(workspace.importer.paths, logs))
        else:
            st.session_state["nothing-found"] = True

    ways = ["Upload", "Path", "Watch a folder"]
    tabs = st.tabs([*ways, "Samples"] if with_samples else ways)
    with tabs[0]:
        key = f"upload-{len(st.session_state.get('uploaded', ()))}"  # a new key empties the widget
        st.file_uploader(
            "Agent logs, chat exports or .decay files. The format is found from the content.",
            accept_multiple_files=True,
            key=key,
            on_change=uploaded,
        )
    with tabs[1]:
        with st.form("path", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input("A file, zip, folder or store on this machine", key="import-path")
            st.form_submit_button("Import", on_click=from_path)
        st.button("Find my coding agents' logs", icon=":material/search:", on_click=found)
        if st.session_state.pop("nothing-found", False):
            note("No logs were found in those tools' usual folders.", "info")
    with tabs[2]:
        watched_folders(workspace)
    if with_samples:
        with tabs[3]:
            _all_samples(workspace)


def watched_folders(workspace: Workspace) -> None:
    def watch() -> None:
        with keeping_error("watch"):
            if text := _typed_path("watch-path"):
                workspace.live.watch(Path(text), remember=True)

    with st.form("watch", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("A folder of .decay files, journals or agent logs to follow", key="watch-path")
        st.form_submit_button("Watch", on_click=watch)
    show_error("watch")
    for folder in workspace.live.folders:
        with side_by_side(wrap=False):
            note(f"Watching {folder}", "muted")
            st.button(
                "Stop",
                key=f"unwatch-{folder}",
                type="tertiary",
                on_click=guarded(workspace.live.unwatch),
                args=(folder,),
            )


def _typed_path(key: str) -> str:
    """File managers put quotes around a copied path."""
    return str(st.session_state[key]).strip().strip("\"'")


def activity(workspace: Workspace) -> None:
    """Imports and analyses that are running, and what a finished import has to say."""
    running = [job for job in workspace.jobs.in_lane("batch", "llm batch") if not job.finished]
    for job in [*workspace.jobs.in_lane("import"), *sorted(running, key=lambda job: not job.total)[:1]]:
        key, dismiss = str(id(job)), partial(workspace.jobs.forget, job)
        if job in running or not job.finished:
            progress.status(job, key, shown=False)
            continue
        if job.cancelled:
            dismiss()
            continue
        with st.container(horizontal=True, vertical_alignment="top", wrap=False):
            with st.container():
                if isinstance(job.result, Imported):
                    _import_report(job.result)
                else:
                    note(job.error or "", "error")
            st.button("Dismiss", key=f"dismiss-{key}", type="tertiary", on_click=dismiss)


def _import_report(imported: Imported) -> None:
    for error in imported.errors:
        note(error, "error")
    if imported.ids:
        note(f"{imported.summary} {imported.trouble}".strip(), "info")
    elif not imported.errors:
        note("No session was found there.", "warning")
    for label, cases in [("Read", imported.report.files), *imported.problems]:
        if cases and cases is not imported.errors:
            with st.expander(f"{label} ({len(cases):,})", expanded=not imported.ids):
                note("\n".join(first_few(cases, PROBLEMS_SHOWN)), "muted")
