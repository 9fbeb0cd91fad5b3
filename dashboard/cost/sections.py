"""The parts of the Cost page."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NoReturn

import streamlit as st

from ctxlab.core.billing.ledger import UNDATED, Spend
from ctxlab.core.billing.report import CostReport
from ctxlab.core.replay.savings import MOST_SESSIONS, SPECS
from ctxlab.core.text.wording import CERTAINTY_MARKS, count, dollars, percent
from ctxlab.dashboard import navigation
from ctxlab.dashboard.charts import cost as figures
from ctxlab.dashboard.charts.common import chart
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import heading, note, side_by_side, snippet, title, with_quotes
from ctxlab.dashboard.shared import picker, progress
from ctxlab.dashboard.shared.filtering import PARAMETERS, parameters
from ctxlab.storage.filters import SessionFilter
from ctxlab.workspace import Workspace, exports
from ctxlab.workspace.wording import turn_of

ROWS = 8
BARS = 12
LIBRARY = ""
SPEND_COLUMNS = (
    Column("Turns", "right"),
    Column("Hit rate", "right", "The share of the prompt tokens that were read from the cache."),
    Column("Cost", "right", f"Input and output. {CERTAINTY_MARKS}"),
)


def scope(workspace: Workspace) -> str | None:
    """The heading, and the session that the page is about; None for the whole library."""
    asked = picker.chosen_ids(workspace)[:1] if st.query_params.get("session") else []
    labels = {LIBRARY: "The whole library", **picker.options(workspace, asked)}
    with side_by_side():
        title("Cost", "Where the money went, and what would save most.")
        if asked:
            navigation.link("session", "Open the session", session=asked[0])
        return navigation.select("session", "Sessions", list(labels), labels.__getitem__, width=340) or None


def savings(workspace: Workspace, report: CostReport) -> None:
    heading("What would save most", "Each saving is worked out alone, so they do not add up.")
    job = workspace.costs.savings_job(report)
    replayed = job.result
    report = report.with_savings(replayed or ())
    rows = [
        Row(
            saving.action,
            [
                Cell(saving.action, saving.evidence),
                with_quotes(saving.how),
                dollars(saving.usd, "estimated"),
                percent(saving.usd / report.total.usd),
            ],
        )
        for saving in report.savings
    ]
    if rows:
        columns = (
            Column("Change", "wide"),
            Column("How", "wide"),
            Column("Saves", "right"),
            Column("Of the bill", "right"),
        )
        table("Savings", columns, rows)
    elif replayed is not None:
        note("No change that was tried would save a noticeable part of this bill.", "info")
    for reason in report.passed_over:
        note(reason, "muted")
    progress.status(job, "savings", replayed is not None, "Pruning could not be tried.")
    if replayed is not None:
        costliest = [spend.name for spend in report.by_session[:MOST_SESSIONS]]
        navigation.link("compare", "Compare pruning strategies", session=costliest, s=["none", *SPECS])


def bill_and_saving(workspace: Workspace, session_id: str) -> None:
    """For a running app: what pruning has saved it or, if it does not prune, what that would have saved."""
    if (report := progress.outcome(workspace.costs.report_job(session_id), "live-bill")) is None:
        return
    sentences = [report.sentence]
    if report.total.usd and report.whole_usd is None:
        for saving in progress.outcome(workspace.costs.savings_job(report), "live-saving") or ():
            sentences.append(f"{saving.action}? {saving.evidence}" if saving.spec else saving.evidence)
    with side_by_side(wrap=False):
        note(" ".join(sentences), "muted")
        navigation.link("cost", "Cost", session=session_id)


def spend(report: CostReport, chosen: SessionFilter) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        _heading_with_csv(report, "project")
        if project := _spend_table("Project", report.by_project, {}, opens=True):
            navigation.go("cost", **{**parameters(chosen), "project": project})
    with right:
        _heading_with_csv(report, "month")
        if (month := _spend_table("Month", report.by_month[::-1], {}, opens=True)) and month != UNDATED:
            navigation.go("cost", **{**parameters(chosen), "since": month, "until": month})
    left, right = st.columns(2, gap="large")
    with left:
        _heading_with_csv(report, "day")
        if days := [day for day in report.by_day if day.name != UNDATED]:
            chart(figures.spend_by_day(days), "by-day", "Spend by day")
        if len(days) < len(report.by_day):
            note(f"Turns without a time add {report.by_day[-1].shown_usd}.", "muted")
    with right:
        _heading_with_csv(report, "model")
        _spend_table("Model", report.by_model, {}, opens=False)
    if len(report.by_session) > 1:
        _heading_with_csv(report, "session")
        if opened := _spend_table("Session", report.by_session, report.titles, opens=True):
            navigation.go("cost", session=opened, **parameters(chosen))


def _heading_with_csv(report: CostReport, by: str) -> None:
    with side_by_side(wrap=False):
        heading(f"By {by}")
        data, name = partial(exports.spend_csv, report, by), f"cost-by-{by}.csv"
        st.download_button("CSV", data, name, "text/csv", key=name, icon=":material/download:", type="tertiary")


def _spend_table(label: str, spends: Sequence[Spend], titles: dict[str, str], opens: bool) -> str | None:
    place, rows = st.container(), []
    for at in navigation.pager(f"cost-{label}-page", len(spends), ROWS, ends=PARAMETERS):
        one = spends[at]
        rows.append(
            Row(
                one.name,
                [snippet(titles.get(one.name) or one.name, 90), f"{one.turns:,}", percent(one.hit_rate), one.shown_usd],
            )
        )
    with place:
        return table(f"Spend by {label.lower()}", (Column(label, "wide"), *SPEND_COLUMNS), rows, opens=opens)


def misses(workspace: Workspace, report: CostReport) -> None:
    if not report.total.prompt_tokens:
        return
    heading(
        "Cache misses", "Turns that paid again for much of the last prompt. The cost is what a hit would have saved."
    )
    note(report.misses_in_words)
    if not report.misses:
        return
    place, rows = st.container(), []
    for at in navigation.pager("cost-miss-page", len(report.misses), ROWS):
        miss = report.misses[at]
        name, cause = snippet(report.titles[miss.session_id], 70), Cell(miss.cause, snippet(miss.detail))
        rows.append(
            Row(
                f"{miss.index} {miss.session_id}",
                [name, f"{miss.turn:,}", cause, f"{miss.tokens:,}", miss.shown_usd],
            )
        )
    columns = (
        Column("Session", "wide"),
        Column("Turn", "right"),
        Column("Likely cause"),
        Column("Tokens", "right"),
        Column("Cost", "right"),
    )
    with place:
        if opened := table("Cache misses", columns, rows, opens=True):
            _open_message(workspace, opened)


def carrying(workspace: Workspace, report: CostReport) -> None:
    groups = {"Kind": report.by_kind, "Tool": report.by_tool, "File": report.by_file}
    if not report.by_kind:
        return
    with side_by_side():
        heading("What was paid to carry", "The input cost, shared among what the prompts held. Click a bar.")
        by = navigation.switch("by", "Group by", [name for name, items in groups.items() if items])
    items = groups[by][:BARS]
    chosen = navigation.number(
        by.lower(), next((at for at, item in enumerate(items) if item.places), 0), 0, len(items) - 1
    )
    left, right = st.columns(2, gap="large")
    with left:
        figure = figures.carried(items, report, chosen)
        chart(
            figure, f"carried-{by}", f"Input cost by {by.lower()}", lambda y: navigation.put(by.lower(), round(y)), "y"
        )
    with right:
        item = items[chosen]
        places = [place for place in item.places if place.session_id in workspace.store]
        if not places:
            note(
                f"{item.name}: the log holds no message for this. Agents leave out their system prompt and tools.",
                "muted",
            )
            return
        note(f"{snippet(item.name)}: the {count(len(places), 'costliest message')}", "muted")
        rows = []
        for place in places:
            where = f"message {place.index} of {snippet(report.titles[place.session_id], 50)}"
            rows.append(
                Row(
                    f"{place.index} {place.session_id}",
                    [Cell(snippet(place.opening, 90), where), f"{place.tokens:,}", report.marked(place.usd)],
                )
            )
        columns = Column("Message", "wide"), Column("Tokens", "right"), Column("Cost", "right")
        if opened := table("Costliest messages", columns, rows, opens=True):
            _open_message(workspace, opened)


def opening_prompt(report: CostReport) -> None:
    if not report.opening:
        return
    heading("In the opening prompt", "What every request paid for its system prompt and for each tool's definition.")
    place, rows = st.container(), []
    for at in navigation.pager("cost-opening-page", len(report.opening), ROWS, ends=PARAMETERS):
        part = report.opening[at]
        use = "never called" if part.name in report.unused_tools else ""
        rows.append(Row(str(at), [snippet(part.name), use, dollars(part.usd, "estimated")]))
    with place:
        table("Opening prompt", (Column("Part", "wide"), Column("Use"), Column("Cost", "right")), rows)


def _open_message(workspace: Workspace, row_id: str) -> NoReturn:
    index, _, session_id = row_id.partition(" ")
    navigation.go(
        "session", session=session_id, turn=turn_of(workspace.session(session_id).turns, int(index)), message=index
    )
