"""The Prune page's workbench: the figures, the tools, and each message before and after."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath
from typing import Any, cast

import streamlit as st
from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.pruning.hand import Choice, HandAction, editable
from ctxlab.core.replay.workbench import Figures, Workbench
from ctxlab.core.strategies.spec import as_code
from ctxlab.core.text.wording import count, dollars
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.messages import as_sent, card, message_list, recorded
from ctxlab.dashboard.components.mount import Event
from ctxlab.dashboard.components.text import clean, note
from ctxlab.dashboard.panels.losses import miss_table
from ctxlab.dashboard.panels.planning import Editing
from ctxlab.workspace import exports

PAGE = 15
ACTIONS = ("Keep", "Drop", "Pin", "Shorten", "Edit")
LISTS = ("All", "Changed", "Largest", "Missed")
EMPTY_LISTS = {"Changed": "This plan changes nothing.", "Missed": "No later turn would miss anything."}
SHORTEN_TO = Choice("shorten").max_tokens


def figures(editing: Editing, bench: Workbench, now: Figures) -> None:
    spec = editing.plan.spec
    share = now.tokens / now.tokens_before if now.tokens_before else 1.0
    basis = "It is an estimate, since the log has no usage."
    if not now.estimated:
        basis = (
            "It follows the recorded usage, so it holds the system prompt and tools that a log omits. A strategy's "
            f"budget counts only the logged messages, by an estimate: {now.budget_tokens:,} here."
        )
    quiet: dict[str, Any] = {"delta_color": "off", "delta_arrow": "off", "border": True}
    columns = st.columns(4)
    columns[0].metric(
        "Tokens",
        f"~{now.tokens:,}",
        f"{share:.0%} of ~{now.tokens_before:,}",
        help=f"The size of the next request. {basis}",
        **quiet,
    )
    columns[1].metric(
        "Cost per call",
        dollars(now.cost),
        f"{dollars(now.cost_before)} unpruned",
        help=f"Reading this context from the cache. The first call writes it anew, for \\{dollars(now.write_cost)}.",
        **quiet,
    )
    columns[2].metric(
        "Later turns would miss",
        f"{len(now.misses):,}" if now.needs else "n/a",
        f"of {count(now.needs, 'need')}",
        help=(
            "Literals and lines that recorded replies used, and that would have been gone by then. A cut by hand "
            "counts from the turn after the one that first saw the message."
        ),
        **quiet,
    )
    columns[3].metric(
        "Request",
        "Invalid" if now.faults else "Valid",
        f"{now.instructions - now.instructions_lost} of {now.instructions} instructions kept",
        help="Whether its provider would accept it, and how many of the messages that a person typed are still whole.",
        **quiet,
    )
    if now.faults:
        repaired = " Any strategy but none repairs a recording's own faults." if spec == "none" else ""
        note(f"A provider would refuse this: {'; '.join(now.faults[:3])}.{repaired}", "warning")
    for text in now.notes[:5]:
        note(text, "warning")
    if now.tokens == now.tokens_before and not editing.plan.choices and not now.notes and spec != "none":
        note(f"{spec} finds nothing to cut here. Try Fit or another strategy, or cut messages by hand.", "info")
    if bench.session.compactions:
        note("The recording compacted its context. This is what was left in it.", "muted")


def toolbar(editing: Editing, bench: Workbench) -> None:
    by_hand = len(editing.plan.choices)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        navigation.switch("list", "Messages to list", LISTS)
        st.button("Undo", icon=":material/undo:", disabled=not editing.past, on_click=editing.undo)
        st.button("Redo", icon=":material/redo:", disabled=not editing.future, on_click=editing.redo)
        with st.popover("Range", icon=":material/select:"):
            _range(editing, bench)
        if by_hand:
            clear = partial(editing.change, replace(editing.plan, choices={}))
            st.button(f"Clear {count(by_hand, 'choice')}", type="tertiary", on_click=clear)
        st.space("stretch")
        with st.popover("Export", icon=":material/download:", type="primary"), st.container(width=440):
            _export(editing, bench)


def _range(editing: Editing, bench: Workbench) -> None:
    def apply() -> None:
        state = st.session_state
        low, high = sorted((state["range-from"], state["range-to"]))
        ids = [
            message.id
            for position, message in zip(bench.positions, bench.messages, strict=True)
            if low <= position <= high and (not state["range-tools"] or message.author == "tool")
        ]
        action = state["range-action"].lower()
        editing.change(editing.plan.choosing(ids, None if action == "reset" else Choice(action, state["shorten-to"])))

    last = len(bench.session.messages) - 1
    with st.form("range", border=False, width=360):
        with st.container(horizontal=True, wrap=False):
            st.number_input("From message", 0, max(last, 0), 0, key="range-from")
            st.number_input("To message", 0, max(last, 0), max(last, 0), key="range-to")
        st.segmented_control("Action", [*ACTIONS[:-1], "Reset"], default="Drop", required=True, key="range-action")
        st.checkbox("Only tool output", key="range-tools")
        st.number_input("Shorten each text to this many tokens", 16, value=SHORTEN_TO, step=50, key="shorten-to")
        st.form_submit_button("Apply", on_click=apply)


def _export(editing: Editing, bench: Workbench) -> None:
    session = bench.session
    name = st.selectbox("Format", formats.writable(session))
    stem = clean(PurePath(session.source).stem or "session")
    pruned_name = f"{stem}.pruned{formats.suffix(name, session)}"
    download = partial(st.download_button, on_click="ignore")
    redact = st.checkbox(
        "Mask keys, tokens and passwords", help="Patterns find most, so read a file before you share it."
    )

    def pruned() -> bytes:
        file = formats.write(bench.result(), name)
        return exports.redacted(file) if redact else file

    # Made on the click, so that no other step waits for a long session to be written.
    download("Download the pruned session", pruned, pruned_name, type="primary")
    with st.container(horizontal=True):
        download("Audit as JSON", lambda: exports.as_json(bench.audit()), f"{stem}.audit.json")
        download("Audit as CSV", lambda: exports.audit_csv(bench.audit()), f"{stem}.audit.csv")
    note("The strategy and pins as code. Other choices by hand apply to this session only.", "muted")
    st.code(clean(as_code(editing.plan.spec, bench.positions_of(editing.plan.pins))), "python", wrap_lines=True)


def messages(editing: Editing, bench: Workbench, now: Figures) -> None:
    def react(event: Event) -> None:
        if event.action == "edit":
            return
        chosen = editing.plan.choices.get(event.id)
        choice = Choice(cast(HandAction, event.action), st.session_state.get("shorten-to", SHORTEN_TO))
        pressed_again = chosen is not None and chosen.action == event.action
        editing.change(editing.plan.choosing([event.id], None if pressed_again else choice))

    listing = navigation.choice("list", LISTS)
    slots: Sequence[int] = range(len(bench.messages))
    if listing == "Changed":
        slots = bench.changed_slots()
    elif listing == "Largest":
        slots = bench.largest_slots
    elif listing == "Missed":
        if now.misses:
            miss_table(heapq.nsmallest(500, now.misses, key=lambda miss: miss.turn), "missed")
            note("Worth keeping or pinning: the messages whose loss caused the most misses.")
        slots = [bench.slot_of(id) for id, _ in Counter(miss.message_id for miss in now.misses).most_common()]
    if not slots:
        note(EMPTY_LISTS.get(listing, "The context is empty."), "info")
        return
    place, cards = st.container(), []
    for row in navigation.pager(f"prune-page-{listing}", len(slots), PAGE):
        entry = bench.entry(slots[row])
        choice = editing.plan.choices.get(entry.message.id)
        panes = [recorded(entry.message), as_sent(entry)]
        cards.append(card(entry.position, entry.message, panes, chosen=choice.action if choice else ""))
    with place:
        event = message_list("plan", cards, ("Before", "After"), ACTIONS, react)
    if event and event.action == "edit":
        _edit(editing, bench, event.id)


@st.dialog("Edit the message", width="large")
def _edit(editing: Editing, bench: Workbench, message_id: str) -> None:
    parts = editable(bench.messages[bench.slot_of(message_id)])
    if not parts:
        note("This message has no text to edit. Tool calls can be shortened or dropped.", "info")
        return
    choice = editing.plan.choices.get(message_id)
    texts = choice.texts if choice and choice.action == "edit" else [part.text for part in parts]
    with st.form("edit", border=False):
        edited = tuple(
            st.text_area(f"Text {at}" if len(texts) > 1 else "Text", clean(text), height=260)
            for at, text in enumerate(texts, 1)
        )
        with st.container(horizontal=True):
            apply = st.form_submit_button("Apply", type="primary")
            revert = st.form_submit_button("Back to the recorded text")
    if apply or revert:
        editing.change(editing.plan.choosing([message_id], Choice("edit", texts=edited) if apply else None))
        st.rerun()
