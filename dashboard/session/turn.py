"""One turn of a session: its transcript and its audit."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import streamlit as st

from ctxlab.core.billing.sizes import recorded_usage
from ctxlab.core.errors import SpecError
from ctxlab.core.formats.readers.decay import call_numbers, missing_calls
from ctxlab.core.model import Session
from ctxlab.core.replay.timeline import Entry, Timeline
from ctxlab.core.strategies.apoptosis import Apoptosis
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.messages import card, message_list, preview, recorded
from ctxlab.dashboard.components.table import Cell, Column, Row, table
from ctxlab.dashboard.components.text import heading, note, side_by_side
from ctxlab.dashboard.palette import CLASSES, FATES
from ctxlab.dashboard.session.findings import Findings
from ctxlab.dashboard.shared import progress, searching
from ctxlab.dashboard.shared.strategy import may_run, spec_editor
from ctxlab.workspace import Workspace
from ctxlab.workspace.wording import turn_in_words, turn_of

AUDITED = "apoptosis"
MESSAGES = 4  # of the transcript at a time
CHUNKS = 10  # or of a session that has no turns
ROWS = 15


def sought(session: Session) -> int | None:
    """The index of the message that the URL points to."""
    index = navigation.number("message", -1, -1, len(session.messages) - 1)
    return index if index >= 0 else None


def selected(found: Findings) -> int:
    """The URL's turn or message, or else the first turn that went wrong, or else the last."""
    index = sought(found.session)
    wrong = [found.trouble[0].place] if found.trouble else []
    wrong += found.drift.onsets[:1] if found.drift else []
    wrong += [conflict.claim_b.source_turn for conflict in found.conflicts.conflicts] if found.conflicts else []
    first = [index] if index is not None else sorted(wrong)
    last = len(found.turns)
    navigation.ends_with("message", "turn")
    usual = turn_of(found.turns, first[0]) if first else last
    if index is None and all(job.finished for job in (found.trouble_job, found.drift_job, found.conflict_job)):
        # It stays from here on, or dismissing the first finding would move the page to another turn.
        usual = st.session_state.setdefault(f"first-turn-{found.session.id}-{last}", usual)
    return navigation.number("turn", usual, 1, max(last, 1))


def stepper(turn: int, total: int) -> None:
    back, forward = partial(navigation.put, "turn", turn - 1), partial(navigation.put, "turn", turn + 1)
    st.button("Previous", icon=":material/chevron_left:", disabled=turn <= 1, on_click=back)
    state = navigation.bound("turn", turn, value=turn)
    st.number_input("Turn", 1, total, label_visibility="collapsed", width=90, **state)
    st.button("Next", icon=":material/chevron_right:", icon_position="right", disabled=turn >= total, on_click=forward)


def details(workspace: Workspace, found: Findings, turn: int) -> None:
    session = found.session
    with st.container():
        searching.in_session(workspace, session, sought(session))
    if not found.turns:
        heading("Messages")
        transcript(session, min(CHUNKS, len(session.messages)) - 1, "all", size=CHUNKS, later=True)
        return
    with side_by_side():
        heading(f"Turn {turn:,} of {len(found.turns):,}")
        stepper(turn, len(found.turns))
    if found.profile is not None:
        note(turn_in_words(found.profile, turn), "muted")
    if missing_calls(session):
        call = call_numbers(session)[turn - 1]
        note(
            f"This is the app's call {call}." if call else "The file does not say which of the app's calls this is.",
            "muted",
        )
    reply = found.turns[turn - 1]
    before_next = found.turns[turn] - 1 if turn < len(found.turns) else len(session.messages) - 1
    interrupted = any(one.kind == "interruption" and reply < one.index <= before_next for one in found.trouble or ())
    end = before_next if interrupted or turn == len(found.turns) else reply  # what the user said follows the reply
    size = MESSAGES + (end - reply if interrupted else 0)
    sizes = found.profile.message_tokens if found.profile else None
    transcript(session, end, str(turn), size, current=reply, sizes=sizes)
    _audit(workspace, session, turn)


def transcript(
    session: Session,
    last: int,
    key: str,
    size: int = MESSAGES,
    current: int | None = None,
    later: bool = False,
    sizes: dict[str, int] | None = None,
) -> None:
    """The messages up to `last`, or around the one that the URL points to. With `later`, more can follow."""
    messages, focus = session.messages, sought(session)
    if focus is not None and not last - size < focus <= last:
        last, later = min(focus + size // 2, len(messages) - 1), True
    key = f"shown-{session.id}-{key}-{focus}"
    before, after = st.session_state.get(key, (0, 0))
    indices = range(max(0, last + 1 - size - before), min(len(messages), last + 1 + after))

    def more(label: str, icon: str, before: int, after: int) -> None:
        show = partial(st.session_state.update, {key: (before, after)})
        st.button(label, icon=f":material/{icon}:", key=icon, type="tertiary", on_click=show)

    with st.container():
        if indices.start:
            more(f"Show earlier messages ({indices.start:,})", "expand_less", before + 3 * size, after)
    cards = [
        card(at, messages[at], [recorded(messages[at])], at == current, tokens=(sizes or {}).get(messages[at].id))
        for at in indices
    ]
    message_list("transcript", cards, focus=focus, query=st.query_params.get("find", ""))
    if later and indices.stop < len(messages):
        more(f"Show later messages ({len(messages) - indices.stop:,})", "expand_more", before, after + 3 * size)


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


def change_strategy(workspace: Workspace, key: str) -> str:
    """A button that changes the audited strategy. Returns its spec."""
    spec = _spec(workspace)
    with st.popover("Change strategy", icon=":material/tune:", key=f"{key}-editor", on_change="rerun") as editor:
        if editor.open:
            with st.container(width=380):
                spec_editor(workspace, key, spec, lambda new: navigation.put("audit", new))
    return spec


def _audit(workspace: Workspace, session: Session, number: int) -> None:
    with side_by_side():
        heading("Audit", "What a pruning strategy would have done to each message before this turn.")
        spec = change_strategy(workspace, "audit")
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
    ages = navigation.pager("audit-page", len(history), ROWS, ends=["turn"])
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
