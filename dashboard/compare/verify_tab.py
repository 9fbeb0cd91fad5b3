"""Checks a strategy on the user's own model. Nothing is sent before a click."""

from __future__ import annotations

import streamlit as st

from ctxlab.core.backends.llm.sdk import SdkLLM
from ctxlab.core.text.wording import dollars, first_few
from ctxlab.core.verify import USUAL_CAP, USUAL_TURNS
from ctxlab.core.verify.asking import VerifyTrial
from ctxlab.core.verify.report import CAVEAT, HEADER, REPLIES, AnswerPair, ModelAnswer, Verification
from ctxlab.dashboard import navigation
from ctxlab.dashboard.compare.inputs import Shown
from ctxlab.dashboard.components.messages import Card, Pane, message_list
from ctxlab.dashboard.components.table import Column, Row, table
from ctxlab.dashboard.components.text import clean, heading, note, snippet
from ctxlab.dashboard.palette import CLASSES
from ctxlab.dashboard.shared import progress
from ctxlab.workspace import Workspace
from ctxlab.workspace.jobs import Job

PAIRS = 10
MOST_TURNS, MOST_TOKENS = 1000, 10_000_000
ABOUT = (
    "A replay cannot say what the model would have answered, so ask it. At sampled turns it gets the whole context and "
    "the pruned one, and each next step is compared with the recorded one. No tool is run."
)


def verify(workspace: Workspace, shown: Shown) -> None:
    note(ABOUT, "muted")
    if not shown.session_ids:
        note("Its sessions are no longer in the store, so there is nothing to ask.", "info")
        return
    if not isinstance(workspace.llm, SdkLLM):
        note("First choose the model to ask, from Anthropic, OpenAI or Ollama.", "info")
        navigation.link("settings", "Settings")
        return
    specs = sorted(shown.specs, key=lambda spec: spec == "none")
    turns = navigation.number("turns", USUAL_TURNS, 1, MOST_TURNS)
    longest = navigation.number("longest", 0, 0, MOST_TOKENS) or None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        own = bool(workspace.replays.questions(shown.session_ids))
        own = own and navigation.switch("ask", "What to ask", ["My questions", "Recorded turns"]) == "My questions"
        spec = navigation.select("verify", "Strategy", specs, clean, width=280)
        st.number_input("Turns to ask", 1, MOST_TURNS, width=160, **navigation.bound("turns", turns, value=turns))
        limit = navigation.bound("longest", longest, value=None)
        st.number_input("Longest prompt (tokens)", 1, MOST_TOKENS, step=1000, placeholder="any", width=200, **limit)
        cap = st.number_input("Spend at most ($)", 0.0, value=USUAL_CAP, step=1.0, width=160, key="verify-cap")
    planning = workspace.verifying.planned(shown.session_ids, workspace.replays.checked(spec), turns, longest, own)
    if (trial := progress.outcome(planning, "verify-plan")) is not None:
        _run(workspace, trial, cap)


def _run(workspace: Workspace, trial: VerifyTrial, cap: float) -> None:
    runs: dict[VerifyTrial, Job[Verification]] = st.session_state.setdefault("verify-runs", {})

    def start(cap: float) -> None:
        runs[trial] = workspace.verifying.ask(trial, cap)

    if trial in runs and not runs[trial].finished:
        progress.status(runs[trial], "verify", shown=False)
        return
    if statement := trial.statement(cap):
        note(statement, "warning")
        st.button("Send them", type="primary", on_click=start, args=(cap,), key="verify-send")
    job = runs.get(trial)
    if job and job.error:
        note(job.error, "warning")
    result = job.result if job and job.result else trial.so_far()
    if result.pairs or result.problems:
        _show(result)
    else:
        note(" ".join(trial.notes), "muted")


def _show(result: Verification) -> None:
    note(result.headline, "info" if result.harmless else "warning")
    if result.problems:
        note("\n".join(first_few(list(result.problems), 5)), "error")
    if not result.pairs:
        return
    columns = [Column(HEADER[0], "wide"), *(Column(label, "right") for label in HEADER[1:])]
    table("Verification", columns, [Row(each.measure, list(each.row)) for each in result.differences])
    spent = f"This run cost {dollars(result.spent_usd)}." if result.spent_usd else ""
    note(" ".join([spent, *result.notes, CAVEAT]), "muted")
    heading("The replies", "First the turns at which only the whole context led to the recorded step.")
    pairs, place = result.most_telling, st.container()
    rows = navigation.pager("verify-page", len(pairs), PAIRS, ends=["verify", "session", "turns"])
    with place:
        message_list("verify", [_card(pairs[row]) for row in rows], REPLIES)


def _card(pair: AnswerPair) -> Card:
    missed = f"missed {snippet('; '.join(pair.misses), 80)}" if pair.misses else "no miss"
    panes = [Pane([("code", pair.recorded)]), _pane(pair.whole), _pane(pair.pruned)]
    id, title = f"{pair.session_id}-{pair.turn}-{pair.question}", snippet(pair.question or pair.title, 90)
    return Card(id, pair.turn, title, CLASSES["assistant"], missed, panes)


def _pane(answer: ModelAnswer) -> Pane:
    return Pane([("aside", answer.marks.in_words), ("code", answer.text)])
