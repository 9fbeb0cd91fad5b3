"""One turn of a session: its transcript and its audit."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import streamlit as st

from ctxlab.core.billing.sizes import recorded_usage
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Session
from ctxlab.core.replay.timeline import Entry, Timeline
from ctxlab.core.strategies.apoptosis import Apoptosis
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.layout import heading, side_by_side
from ctxlab.dashboard.components.messages import card, message_list, preview, recorded
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import note
from ctxlab.dashboard.palette import CLASSES, FATES
from ctxlab.dashboard.panels import progress
from ctxlab.dashboard.panels.findings import Findings
from ctxlab.dashboard.panels.strategy import may_run, spec_editor
from ctxlab.workspace import Workspace
from ctxlab.workspace.wording import turn_in_words, turn_of

AUDITED = "apoptosis"
MESSAGES = 4  # of the transcript at a time
ROWS = 15


def selected(found: Findings) -> int:
    """The URL's turn, or else the first that went wrong, or else the last."""
    first = found.drift.onsets[:1] if found.drift else []
    if not first and found.conflicts:
        first = [conflict.claim_b.source_turn for conflict in found.conflicts.conflicts[:1]]
    last = len(found.turns)
    return navigation.number("turn", turn_of(found.turns, first[0]) if first else last, 1, max(last, 1))


def stepper(turn: int, total: int) -> None:
    back, forward = partial(navigation.put, "turn", turn - 1), partial(navigation.put, "turn", turn + 1)
    st.button("Previous", icon=":material/chevron_left:", disabled=turn <= 1, on_click=back)
    state = navigation.bound("turn", turn, value=turn)
    st.number_input("Turn", 1, total, label_visibility="collapsed", width=90, **state)
    st.button("Next", icon=":material/chevron_right:", icon_position="right", disabled=turn >= total, on_click=forward)


def details(workspace: Workspace, found: Findings, turn: int) -> None:
    session = found.session
    if not found.turns:
        heading("Messages")
        transcript(session, len(session.messages) - 1, "all", size=10, newest_first=False)
        return
    with side_by_side():
        heading(f"Turn {turn:,} of {len(found.turns):,}")
        stepper(turn, len(found.turns))
    if found.profile is not None:
        note(turn_in_words(found.profile, turn), "muted")
    reply = found.turns[turn - 1]
    transcript(session, reply if turn < len(found.turns) else len(session.messages) - 1, str(turn), current=reply)
    _audit(workspace, session, turn)


def transcript(
    session: Session, last: int, key: str, size: int = MESSAGES, current: int | None = None, newest_first: bool = True
) -> None:
    """The messages up to `last`, a few at a time."""
    shown_key = f"shown-{session.id}-{key}"
    shown = st.session_state.get(shown_key, size)
    indices = range(max(0, last + 1 - shown), last + 1) if newest_first else range(min(shown, last + 1))
    more = partial(st.button, type="tertiary", on_click=st.session_state.update, args=({shown_key: shown + 3 * size},))
    if indices.start:
        more(f"Show earlier messages ({indices.start:,})", key="earlier", icon=":material/expand_less:")
    messages = session.messages
    message_list("transcript", [card(at, messages[at], [recorded(messages[at])], at == current) for at in indices])
    if indices.stop <= last:
        more("Show more", icon=":material/expand_more:")


def _spec(workspace: Workspace) -> str:
    try:
        return workspace.replays.checked(st.query_params.get("audit", AUDITED))
    except SpecError as error:
        note(f"{error} Showing {AUDITED} instead.", "error")
        return AUDITED


def audited(workspace: Workspace, session: Session, key: str) -> Timeline | None:
    """The replay of the strategy that this page audits."""
    spec = _spec(workspace)
    if not may_run(workspace, [session.id], [spec], key):
        return None
    return progress.outcome(workspace.replays.timeline(session, spec), key)


def _audit(workspace: Workspace, session: Session, number: int) -> None:
    with side_by_side():
        heading("Audit", "What a pruning strategy would have done to each message before this turn.")
        spec = _spec(workspace)
        with st.popover("Change strategy", icon=":material/tune:", key="audit-editor", on_change="rerun") as editor:
            if editor.open:
                with st.container(width=380):
                    spec_editor(workspace, "audit", spec, lambda new: navigation.put("audit", new))
    timeline = audited(workspace, session, "audit")
    if timeline is None:
        return
    turn, history = timeline.replay.turns[number - 1], timeline.history(number)
    about = "" if recorded_usage(session.messages[turn.index]) else "~"
    lost = [miss for miss in turn.misses if miss.kind != "instruction"]
    needs = turn.literal_needs + turn.line_needs
    reply = "This reply quotes nothing from its history."
    if needs:
        reply = f"This reply would miss {len(lost)} of the {needs} literals and lines that it used."
    sent = f"{about}{turn.tokens:,}" if turn.tokens == turn.unpruned_tokens else f"~{turn.tokens:,}"
    note(f"{spec} would send {sent} of {about}{turn.unpruned_tokens:,} tokens. {reply}")
    if lost:
        note("Missed: " + "; ".join(f"{miss.need[:60]} (message {miss.index})" for miss in lost[:5]), "muted")
    if own := session.meta.get("audits", {}).get(session.messages[turn.index].id):
        change = f"~{own['tokens_before']:,} tokens became ~{own['tokens_after']:,}"
        note(f"The app itself pruned this request with {own['spec']}: {change}.", "info")
    for text in (*turn.notes, *turn.faults):
        note(text, "warning")
    if turn.recorded_faults:
        faults = count(turn.recorded_faults, "fault")
        note(f"The recording itself has {faults} here that a provider would refuse.", "warning")
    if not history:
        note("Nothing came before this reply, so there is nothing to audit.", "muted")
        return
    place = st.container()
    ages = navigation.pager("audit-page", len(history), ROWS)
    decay = next((strategy for strategy in parse_spec(spec) if isinstance(strategy, Apoptosis)), None)
    with place:
        _audit_table([(age, timeline.entry(history[-1 - age], number)) for age in ages], decay)


def _audit_table(entries: Sequence[tuple[int, Entry]], decay: Apoptosis | None) -> None:
    columns = [
        Column("#", "right"),
        Column("Message", "clip"),
        Column("Class"),
        Column("Age", "right", "How many messages are newer."),
    ]
    if decay is not None:
        columns.append(Column("Weight", "right", "Its class's weight, halved for each half-life of age."))
    rows = []
    for age, entry in entries:
        kind, reason = entry.message.kind, entry.reason
        cells: list[Cell | str] = [
            str(entry.position),
            preview(entry.message, 120),
            Cell(kind, colour=CLASSES[kind]),
            str(age),
        ]
        if decay is not None:
            weight = decay.weight(kind, age)
            cells.append("–" if weight is None else f"{weight:.3f}")
            usual = "its class never decays" if weight is None else f"its weight is {decay.threshold:g} or more"
            reason = reason or ("in the stable prefix" if weight is not None and weight < decay.threshold else usual)
        cells += [Cell(entry.fate, colour=FATES[entry.fate], badge=True), Cell(reason, muted=True)]
        rows.append(Row(entry.message.id, cells))
    table("Audit", [*columns, Column("Fate"), Column("Reason", "wide")], rows)
