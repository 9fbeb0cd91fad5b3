"""A session's contradictions: one card for each finding, with its history and what pruning would do."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from ctxlab.core.conflicts import TYPE_LABELS, Conflict, ConflictGroup
from ctxlab.core.conflicts.report import grouped
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.errors import guarded
from ctxlab.dashboard.components.text import compared, heading, note, side_by_side
from ctxlab.dashboard.session.findings import PAGE, Findings, gaps, go_to
from ctxlab.workspace import Workspace
from ctxlab.workspace.analyses import Ruling
from ctxlab.workspace.wording import pruning_in_words

MOST_SHOWN = 6  # statements of one finding: the first, and the newest


def contradictions(workspace: Workspace, found: Findings, linked: bool = True) -> None:
    def cards(conflicts: Sequence[Conflict], name: str) -> None:
        groups, place = grouped(conflicts), st.container()
        for position in navigation.pager(name, len(groups), PAGE, ends=["session"]):
            with place, st.container(border=True, gap="xsmall"):
                _finding(workspace, found, groups[position], linked)

    heading("Likely contradictions", "Statements that cannot both hold. Delta is conflicting pairs per statement.")
    gaps(workspace, found, "conflicts")
    report, everything = found.conflicts, found.all_conflicts
    if report is None or everything is None:
        return
    if report.claims and report.complete:
        statements = count(len(report.claims), "statement")
        note(f"{len(report.findings) or 'None'} among {statements} checked; delta {report.delta:.3f}.", "muted")
    cards(report.conflicts, "conflicts")
    if report.possible:
        with st.expander(f"Possible contradictions ({len(grouped(report.possible)):,})", key="possible"):
            note("These are less certain, and raise no alert.", "muted")
            cards(report.possible, "possible")
    dismissed = [c for c in (*everything.conflicts, *everything.possible) if found.rulings.get(c.key) == "dismissed"]
    if dismissed and st.toggle(f"Show the {len(grouped(dismissed))} dismissed", key="show-dismissed"):
        cards(dismissed, "dismissed")


def _finding(workspace: Workspace, found: Findings, group: ConflictGroup, linked: bool) -> None:
    @guarded
    def rule(ruling: Ruling | None) -> None:
        for conflict in group.conflicts:
            workspace.analyses.rule(found.session.id, conflict.key, ruling)

    key, first = group.key, group.conflicts[0]
    rulings = {found.rulings.get(conflict.key) for conflict in group.conflicts}
    ruling = rulings.pop() if len(rulings) == 1 else None  # a value that changed again needs a new ruling
    badge = {"confirmed": ":blue-badge[Confirmed]", "dismissed": ":gray-badge[Dismissed]", None: ""}[ruling]
    st.markdown(f"**{TYPE_LABELS[first.conflict_type]}**, confidence {group.confidence:.2f} {badge}")
    outdated, history = {conflict.outdated for conflict in group.conflicts}, group.history
    sides = []
    for claim in [history[0], *history[1:][1 - MOST_SHOWN :]]:
        number = claim.source_turn
        where = f"Chunk {number}" if claim.type == "rag_chunk" else f"Message {number}, {claim.role}"
        sides.append((f"{where} ({'superseded' if claim in outdated else 'takes precedence'})", group.quote(claim)))
    compared(sides)
    if len(history) > MOST_SHOWN:
        note(f"Not shown: {count(len(history) - MOST_SHOWN, 'statement')} after the first.", "muted")
    likely = found.conflicts is not None and first in found.conflicts.conflicts
    note(pruning_in_words(group) if likely else "Pruning leaves these as they are.", "muted")
    with side_by_side():
        if ruling:
            st.button("Undo", key=f"undo-{key}", on_click=rule, args=(None,))
        else:
            about = "Pruning will then remove the superseded statements."
            st.button(
                "Confirm", key=f"confirm-{key}", help=about, icon=":material/check:", on_click=rule, args=("confirmed",)
            )
            st.button("Dismiss", key=f"dismiss-{key}", icon=":material/close:", on_click=rule, args=("dismissed",))
        if linked:
            go_to(found, first.claim_b.source_turn, f"conflict-{key}")
