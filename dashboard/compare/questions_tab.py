"""The user's own questions about the sessions, and which of them each strategy could still answer."""

from __future__ import annotations

import streamlit as st

from ctxlab.core.replay.comparison import Comparison
from ctxlab.core.replay.questions import Question, question_of, read_questions
from ctxlab.core.replay.results import QuestionResult
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.binding import Form
from ctxlab.dashboard.compare.inputs import Shown
from ctxlab.dashboard.components.errors import keeping_error, show_error, tell
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import note, side_by_side, snippet
from ctxlab.dashboard.palette import GREEN, RED
from ctxlab.workspace import Workspace

PAGE = 15
KEY = "questions"
ABOUT = (
    "Each question is put to each strategy as the newest message. It is answerable if the pruned context still holds "
    "the text that it needs. No model is asked; Verify does that."
)


def questions(workspace: Workspace, shown: Shown) -> None:
    note(ABOUT, "muted")
    editable = not shown.saved_as
    if editable:
        _add(workspace, shown.session_ids)
    show_error(KEY)
    _results(workspace, shown.comparison, editable)


def _add(workspace: Workspace, session_ids: list[str]) -> None:
    def keep(given: list[Question]) -> None:
        left_out = workspace.replays.add_questions(session_ids, given)
        if left_out:
            tell(KEY, f"Left out {count(left_out, 'question')} whose text none of these sessions holds.", "warning")

    def typed() -> None:
        with keeping_error(KEY):
            keep([question_of(form["question"], form["needs"], form["answer"])])
            form.reset()

    def uploaded() -> None:
        with keeping_error(KEY):
            if file := st.session_state["question-file"]:
                keep(read_questions(file, file.name))

    form = Form(KEY, dict.fromkeys(("question", "needs", "answer"), ""))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.form(KEY, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input("Question", **form.field("question"))
            st.text_input("Text that it needs", placeholder="copied from the session", **form.field("needs"))
            st.text_input("Answer", placeholder="optional, for Verify", width=180, **form.field("answer"))
            st.form_submit_button("Add the question", on_click=typed)
        with st.popover("From a file", icon=":material/upload:"):
            label = "A CSV of question and needed text, or JSON rows with question and needs"
            st.file_uploader(label, key="question-file", on_change=uploaded)


def _results(workspace: Workspace, comparison: Comparison, editable: bool) -> None:
    specs = [summary.strategy for summary in comparison.summaries]
    by_spec = [[answer for outcome in comparison.of(spec) for answer in outcome.answers] for spec in specs]
    places = [(one.session_id, at) for one in comparison.of(specs[0]) for at in range(len(one.answers))]
    if not places:
        return
    place, rows = st.container(), []
    for row in navigation.pager("question-page", len(places), PAGE, ends=["session"]):
        answers = [found[row] for found in by_spec]
        rows.append(Row(str(row), [snippet(answers[0].question, 160), *map(_cell, answers)]))
    with place:
        table("Questions", [Column("Question", "wide"), *(Column(spec, "wide") for spec in specs)], rows)
    if editable:
        _remove(workspace, places, by_spec[0])


def _cell(answer: QuestionResult) -> Cell:
    if answer.lost:
        return Cell("Lost", snippet(answer.lost[0], 70), RED, badge=True)
    return Cell("Answerable", f"in ~{answer.tokens:,} tokens", GREEN, badge=True)


def _remove(workspace: Workspace, places: list[tuple[str, int]], answers: list[QuestionResult]) -> None:
    def remove() -> None:
        with keeping_error(KEY):
            workspace.saved.remove_questions([places[row] for row in st.session_state[key]])

    key = f"question-removal-{len(places)}"  # a new key clears the choice
    labels = [f"{number}. {snippet(answer.question, 60)}" for number, answer in enumerate(answers, 1)]
    with side_by_side():
        chosen = st.multiselect(
            "Questions to remove",
            range(len(places)),
            format_func=labels.__getitem__,
            placeholder="Questions to remove",
            label_visibility="collapsed",
            select_all=True,
            width=420,
            key=key,
        )
        st.button("Remove", disabled=not chosen, on_click=remove)
