"""Background work on a page: it never holds the page up, and the page fills in when it is done."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from ctxlab.core.backends.models import model_states
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.text import note, side_by_side
from ctxlab.workspace import shared_workspace
from ctxlab.workspace.jobs import Job

T = TypeVar("T")

GRACE = 0.25  # seconds; work that is this quick is better waited for than announced
POLL = 0.5


def settled(job: Job[T]) -> T | None:
    """The result if there is one by now. It draws nothing."""
    job.wait(max(0.0, GRACE - job.age))
    return job.result


def outcome(job: Job[T], key: str, failure: str = "", on_retry: Callable[[], None] | None = None) -> T | None:
    """The result, or else None, with the job's progress or error drawn."""
    result = settled(job)
    status(job, key, result is not None, failure, on_retry)
    return result


def status(job: Job[Any], key: str, shown: bool, failure: str = "", on_retry: Callable[[], None] | None = None) -> None:
    """`shown` says whether this run of the page has the result. If it has not, the page is run again once it can."""
    if job.error is not None:
        note(f"{failure} {job.error}".strip(), "warning" if job.cancelled else "error")
        retry_button(job, key, on_retry)
    elif not shown:
        _follow(job, key)


def retry_button(job: Job[Any], key: str, on_retry: Callable[[], None] | None = None) -> None:
    def retry() -> None:
        shared_workspace().jobs.forget(job)
        if on_retry:
            on_retry()

    st.button("Try again", key=f"retry-{key}", icon=":material/refresh:", on_click=retry)


@st.fragment(run_every=POLL)
def _follow(job: Job[Any], key: str) -> None:
    if job.finished:
        navigation.redraw()
    text, share = describe(job)
    with side_by_side():
        with st.container(gap=None):
            note(text, "muted")
            st.progress(share)
        st.button("Cancel", key=f"cancel-{key}", type="tertiary", on_click=job.cancel)


def describe(job: Job[Any]) -> tuple[str, float]:
    """What is going on, and how far it is. A model that is still on its way comes first."""
    uses_models = job.lane in ("models", "batch", "llm", "llm batch", "replay")
    for name, state in model_states().items() if uses_models else ():
        if state.status == "downloading":
            size = f" of {state.total / 1e6:,.0f}" if state.total else ""
            text = f"{job.label}: downloading {name}, {state.downloaded / 1e6:,.0f}{size} MB. This happens once."
            return text, min(1.0, state.downloaded / state.total) if state.total else 0.0
        if state.status == "loading":
            return f"{job.label}: loading {name}…", 0.0
    if not job.total:
        return f"{job.step}…", 0.0
    share = min(1.0, job.done / job.total)
    return f"{job.step}… {share:.0%}", share


@st.fragment(run_every=1.0)
def rerun_when_changed(state: Callable[[], object], drawn: object) -> None:
    """Keeps a page up to date, without redrawing it under the user's hands while nothing happens."""
    if state() != drawn:
        navigation.redraw()
