"""A comparison on the page."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from ctxlab.core.replay.comparison import MISSES_KEPT, Comparison, figures_only
from ctxlab.core.replay.measures import Measure, measures_for, shown_median
from ctxlab.core.replay.results import Summary
from ctxlab.core.replay.verdict import CAVEAT, notes, verdict
from ctxlab.core.text.wording import first_few, percent, times
from ctxlab.dashboard import navigation
from ctxlab.dashboard.charts import comparison as figures
from ctxlab.dashboard.charts.common import chart
from ctxlab.dashboard.compare.inputs import Shown
from ctxlab.dashboard.compare.report import report
from ctxlab.dashboard.components.messages import as_sent, card, message_list, recorded
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import clean, heading, note, readable, side_by_side, snippet
from ctxlab.dashboard.palette import strategy_colour
from ctxlab.dashboard.session.turn import stepper
from ctxlab.dashboard.shared import progress, saving, shipping
from ctxlab.dashboard.shared.losses import miss_table
from ctxlab.dashboard.shared.strategy import may_run
from ctxlab.workspace import Workspace, exports
from ctxlab.workspace.recipes import RouteChoice

MESSAGES = 10
SESSIONS = 20


def verdict_and_table(workspace: Workspace, shown: Shown) -> None:
    comparison = shown.comparison
    judged = verdict(comparison)
    note(judged.headline, "good" if judged.firm else "warning")
    if judged.warnings:
        note("\n".join(judged.warnings), "warning")
    if comparison.failures:
        note("\n".join(first_few([f"Left out {failure}" for failure in comparison.failures], 5)), "error")
    if not comparison.summaries:
        return
    medians = comparison if comparison.summaries[0].sessions > 1 else None
    summary_table("Comparison", comparison.summaries, judged.best, medians)
    with st.container(horizontal=True, vertical_alignment="top"):
        with readable("scope"):
            note("\n".join([comparison.scope, CAVEAT, *notes(comparison.summaries)[:4]]), "muted")
        if set(_specs(comparison)) != {"none"}:
            shipping.use_strategy("compared", shown.session_ids, lambda: _chosen(workspace, comparison, judged.best))
        with st.popover("Save or export", icon=":material/download:"), st.container(width=420):
            _take_away(workspace, shown)


def summary_table(
    label: str, summaries: Sequence[Summary], best: str | None, medians: Comparison | None = None
) -> None:
    def cell(summary: Summary, measure: Measure) -> Cell:
        median = medians.median(summary.strategy, measure.field) if medians and measure.field else None
        sub = "" if median is None else f"median {shown_median(measure, median)}"
        return Cell(measure.show(summary), sub)

    measures = measures_for(summaries)
    columns = [Column("Strategy", "wide"), *(Column(measure.label, "right", measure.help) for measure in measures)]
    rows = []
    for summary in summaries:
        spec, cells = summary.strategy, [cell(summary, measure) for measure in measures]
        rows.append(Row(spec, [Cell(spec, colour=strategy_colour(spec)), *cells], current=spec == best))
    table(label, columns, rows)


def _chosen(workspace: Workspace, comparison: Comparison, best: str | None) -> RouteChoice:
    specs = [spec for spec in _specs(comparison) if spec != "none"]
    spec = st.selectbox("Strategy", specs, specs.index(best) if best in specs else 0, clean)
    if spec != best:
        note("The verdict does not recommend this one.", "warning")
    return workspace.replays.choice(spec, workspace.replays.largest(comparison))


def _take_away(workspace: Workspace, shown: Shown) -> None:
    def save(name: str, replace: bool) -> None:
        workspace.saved.save_comparison(name, comparison, replace)

    comparison = shown.comparison
    with st.container():
        saving.name_form("save-comparison", "Comparison name", save)
    bare = st.checkbox("Figures only", help="Sessions are numbered, and no word of any transcript is quoted.")
    shared = figures_only(comparison) if bare else comparison
    with st.container(horizontal=True):
        st.download_button("HTML report", lambda: report(shared), "comparison.html", "text/html", on_click="ignore")
        st.download_button("JSON", lambda: exports.comparison_json(shared), "comparison.json", on_click="ignore")
        st.download_button("CSV", lambda: exports.comparison_csv(shared), "comparison.csv", on_click="ignore")
    if not bare:
        note("They quote session titles and what was lost, with keys, tokens and passwords masked.", "muted")


def _specs(comparison: Comparison) -> list[str]:
    return [summary.strategy for summary in comparison.summaries]


def _one_session(comparison: Comparison) -> str:
    """The session that the details are about. The largest comes first."""
    ids, titles = comparison.largest_first, comparison.sessions
    if len(ids) == 1:
        return ids[0]
    labels = {id: f"{number}. {snippet(titles[id], 70)}" for number, id in enumerate(ids, 1)}
    return navigation.select("of", "Session", ids, labels.__getitem__, width=480)


def charts(comparison: Comparison) -> None:
    summaries = comparison.summaries
    if summaries[0].recall is None:
        note("These sessions have no need, fact or question, so there is no recall to plot.", "info")
    else:
        left, right = st.columns(2)
        with left:
            heading("What is kept against tokens", "Over all the sessions. Up and to the left is better.")
            chart(figures.kept_against_tokens(summaries), "kept", "What is kept against tokens")
        with right:
            heading("What is kept against cost", "To the right of the dotted line, pruning costs more than it saves.")
            chart(figures.cost_against_recall(summaries), "recall", "Cost against recall")
    outcomes = comparison.of(session_id=_one_session(comparison))
    left, right = st.columns(2)
    with left:
        heading("Tokens by turn", "A cross marks a turn on which the strategy's edit broke the prompt cache.")
        chart(figures.tokens_by_turn(outcomes), "tokens", "Tokens sent by turn")
    with right:
        heading(
            "Cumulative cost", "A cross marks a cache break. A step that all strategies share is the cache expiring."
        )
        chart(figures.cost_by_turn(outcomes), "cost", "Cumulative cost by turn")


def contexts(workspace: Workspace, comparison: Comparison) -> None:
    with side_by_side():
        session_id = _one_session(comparison)
        controls = side_by_side()
    if session_id not in workspace.store:
        note("This session is no longer in the store, so its messages cannot be shown.", "info")
        return
    session = workspace.session(session_id)
    specs = [workspace.replays.checked(spec) for spec in _specs(comparison) if spec != "none"]
    if not may_run(workspace, [session_id], specs, "contexts"):
        return
    jobs = [workspace.replays.timeline(session, spec) for spec in specs or ["none"]]
    timelines = [timeline for at, job in enumerate(jobs) if (timeline := progress.outcome(job, f"context-{at}"))]
    if len(timelines) < len(jobs):
        return
    total = len(timelines[0].replay.turns)
    number = navigation.number("turn", total, 1, total)
    with controls:
        stepper(number, total)
        note(f"of {total:,} turns", "muted")
    history, place, cards = timelines[0].history(number), st.container(), []
    for row in navigation.pager("context-page", len(history), MESSAGES, ends=["of", "session"]):
        entries = [timeline.entry(history[row], number) for timeline in timelines]
        cards.append(card(entries[0].position, history[row], [recorded(history[row]), *map(as_sent, entries)]))
    turns = [timeline.replay.turns[number - 1] for timeline in timelines]
    titles = [
        f"{timeline.replay.summary.strategy} · {turn.tokens:,} tokens"
        for timeline, turn in zip(timelines, turns, strict=True)
    ]
    with place:
        message_list("contexts", cards, [f"Unpruned · {turns[0].unpruned_tokens:,} tokens", *titles])


def losses(comparison: Comparison) -> None:
    lossy = [spec for spec in _specs(comparison) if any(outcome.misses for outcome in comparison.of(spec))]
    if not lossy:
        note("No strategy here lost a need or an instruction.", "info")
        return
    with st.container(horizontal=True):
        spec = navigation.select("lost", "Strategy", lossy, clean, width=320)
        (outcome,) = comparison.of(spec, _one_session(comparison))
    if not outcome.misses:
        note("This strategy lost nothing in this session.", "info")
        return
    miss_table(outcome.misses, "lost")
    if len(outcome.misses) == MISSES_KEPT:
        note(f"These are the first {MISSES_KEPT}.", "muted")
    heading("Worth pinning", "The messages whose loss caused the most misses.")
    rows = [
        Row(pin.message_id, [str(pin.index), f"{pin.misses:,}", snippet("; ".join(pin.examples), 200)])
        for pin in outcome.pins
    ]
    table("Worth pinning", (Column("Message"), Column("Misses", "right"), Column("Such as", "wide")), rows)


def by_session(comparison: Comparison) -> None:
    specs, titles = _specs(comparison), list(comparison.sessions.items())
    note("Each strategy's net cost against no pruning, and its recall. Click a session to open it.", "muted")
    place, rows = st.container(), []
    for row in navigation.pager("by-session-page", len(titles), SESSIONS, ends=["session"]):
        id, title = titles[row]
        found = {outcome.summary.strategy: outcome.summary for outcome in comparison.of(session_id=id)}
        cells = [Cell(times(found[spec].relative_net_cost), f"recall {percent(found[spec].recall)}") for spec in specs]
        rows.append(Row(id, [snippet(title, 70), f"{found[specs[0]].turns:,}", *cells]))
    with place:
        columns = [Column("Session", "wide"), Column("Turns", "right"), *(Column(spec, "right") for spec in specs)]
        if opened := table("By session", columns, rows, opens=True):
            navigation.go("session", session=opened)
