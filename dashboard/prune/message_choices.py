"""The Prune page's messages, before and after, and the choices that a user makes for them."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import streamlit as st
from msgspec.structs import replace

from ctxlab.core.editor import bulk
from ctxlab.core.editor.hand_plan import SHORTEN_TO, Choice, HandAction, HandPlan, texts_of
from ctxlab.core.editor.workbench import Figures, Workbench
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Message
from ctxlab.core.text.wording import count
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.errors import guarded, keeping_error, show_error, tell
from ctxlab.dashboard.components.messages import as_sent, card, message_list, recorded
from ctxlab.dashboard.components.mount import Event
from ctxlab.dashboard.components.table import Column, Row, table
from ctxlab.dashboard.components.text import clean, note, side_by_side, snippet
from ctxlab.dashboard.prune import plan_summary
from ctxlab.dashboard.prune.context_map import context_map
from ctxlab.dashboard.shared import shipping
from ctxlab.dashboard.shared.losses import miss_table
from ctxlab.workspace import shared_workspace
from ctxlab.workspace.editing import Editing

PAGE = 15
FACTS = 5  # on a page
MOST_MISSES = 500
MOST_TOKENS = 1_000_000  # that a text can be shortened to
ACTIONS = ("Keep", "Drop", "Pin", "Shorten", "Edit")
LISTS = ("All", "Changed", "Largest", "Missed")
EMPTY_LISTS = {"Changed": "This plan changes nothing.", "Missed": "No later turn would miss anything."}


def messages(editing: Editing, plan: HandPlan, bench: Workbench, now: Figures) -> bool:
    """Returns whether a message is being edited."""

    def react(event: Event) -> None:
        action = cast(HandAction, event.action.removeprefix("no-"))
        with keeping_error("choices"):
            if action != event.action:
                editing.change(lambda plan: plan.taking_back(event.id, action))
            elif action != "edit":
                choice = Choice(action, st.session_state.get("shorten-to", SHORTEN_TO))
                editing.change(lambda plan: plan.choosing([event.id], choice))

    def go_to(message_id: str) -> None:
        slot = bench.slot_of(message_id)
        navigation.update(list=None, page=slot // PAGE + 1, message=bench.positions[slot])

    above = st.container()
    _toolbar(editing, plan, bench)
    listing, place = navigation.choice("list", LISTS), st.container()
    slots = _listed(listing, bench, now)
    navigation.ends_with("message", "list", "page")
    shown = [slots[row] for row in navigation.pager("page", len(slots), PAGE, ends=["list"])]
    with above:
        context_map(bench, set(shown), go_to)
        _lost_facts(bench, go_to)
    with place:
        show_error("choices")
        if listing == "Missed" and now.misses:
            miss_table(heapq.nsmallest(MOST_MISSES, now.misses, key=lambda miss: miss.turn), "missed")
            note("Worth keeping or pinning: the messages whose loss caused the most misses.")
        if not slots:
            note(EMPTY_LISTS.get(listing, "The context is empty."), "info")
            return False
        cards = [
            card(
                entry.position,
                entry.message,
                [recorded(entry.message), as_sent(entry)],
                chosen=plan.actions(entry.message.id),
            )
            for entry in map(bench.entry, shown)
        ]
        focus = navigation.number("message", -1, -1, len(bench.session.messages))
        event = message_list("plan", cards, ("Before", "After"), ACTIONS, react, focus=focus)
    if event and event.action == "edit":
        message = bench.messages[bench.slot_of(event.id)]
        st.session_state["edit-began-with"] = texts = texts_of(message, plan.choices.get(message.id))
        _edit(editing, message, texts)
        return True
    return False


def _lost_facts(bench: Workbench, go_to: Callable[[str], None]) -> None:
    lost = bench.lost_facts()
    if not lost:
        return
    with st.expander("Facts that this plan loses", expanded=True):
        note("Click one to go to its message, and pin that to keep it.", "muted")
        place, rows = st.container(), []
        for row in navigation.pager("facts-page", len(lost), FACTS, ends=["s"]):
            fact = lost[row]
            rows.append(Row(str(row), [str(bench.positions[fact.index]), fact.kind, snippet(fact.text, 200)]))
        with place:
            columns = Column("Message", "right"), Column("Kind"), Column("Fact", "wide")
            ids = [bench.messages[fact.index].id for fact in lost]
            table("Lost facts", columns, rows, opens=True, on_event=lambda event: go_to(ids[int(event.id)]))


def _listed(listing: str, bench: Workbench, now: Figures) -> Sequence[int]:
    if listing == "Changed":
        return bench.changed_slots()
    if listing == "Largest":
        return bench.largest_slots
    if listing == "Missed":
        return [bench.slot_of(id) for id, _ in Counter(miss.message_id for miss in now.misses).most_common()]
    return range(len(bench.messages))


def _toolbar(editing: Editing, plan: HandPlan, bench: Workbench) -> None:
    @guarded
    def clear() -> None:
        editing.change(lambda now: now.merging(plan, replace(plan, choices={})))

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        navigation.switch("list", "Messages to list", LISTS)
        with st.popover("By kind", icon=":material/category:", key="by-kind", on_change="rerun") as by_kind:
            if by_kind.open:
                _kind(editing, bench)
        with st.popover("Range", icon=":material/select:"):
            _range(editing, bench)
        st.button("Undo", icon=":material/undo:", disabled=not editing.past, on_click=guarded(editing.undo))
        st.button("Redo", icon=":material/redo:", disabled=not editing.future, on_click=guarded(editing.redo))
        if plan.choices:
            st.button(f"Clear {count(len(plan.choices), 'choice')}", key="clear", type="tertiary", on_click=clear)
        st.space("stretch")
        choice = partial(shared_workspace().replays.choice, plan.spec, bench.session, plan)
        shipping.use_strategy("plan", [bench.session.id], choice)
        with st.popover("Export", icon=":material/download:", type="primary", key="export"), st.container(width=440):
            plan_summary.export(plan, bench)


def _kind(editing: Editing, bench: Workbench) -> None:
    kinds = {kind.label: kind.slots for kind in bulk.kinds(bench)}

    def label(kind: str) -> str:
        tokens = sum(bench.recorded_sizes[slot] for slot in kinds[kind])
        return clean(f"{kind}: {count(len(kinds[kind]), 'message')}, ~{tokens:,} tokens")

    key = f"kind-{editing.session_id}"
    with st.form("kind", border=False, width=400):
        st.selectbox("Kind", list(kinds), format_func=label, key=key)
        _apply(editing, bench, "kind", lambda: kinds.get(st.session_state[key], {}))


def _range(editing: Editing, bench: Workbench) -> None:
    def slots() -> bulk.Slots:
        low, high = sorted((st.session_state[f"{key}-from"], st.session_state[f"{key}-to"]))
        return {
            slot: None
            for slot, message in enumerate(bench.messages)
            if low <= bench.positions[slot] <= high
            and (not st.session_state["range-tools"] or message.author == "tool")
        }

    key, last = f"range-{editing.session_id}", max(0, len(bench.session.messages) - 1)
    with st.form("range", border=False, width=400):
        with st.container(horizontal=True, wrap=False):
            st.number_input("From message", 0, last, 0, key=f"{key}-from")
            st.number_input("To message", 0, last, last, key=f"{key}-to")
        st.checkbox("Only tool output", key="range-tools")
        _apply(editing, bench, "range", slots)


def choose_all(editing: Editing, bench: Workbench, slots: bulk.Slots, choice: Choice | None) -> None:
    with keeping_error("choices"):
        if spared := editing.choose_all(bench, slots, choice):
            tell("choices", f"{count(spared, 'message')} that you had pinned, kept or edited stayed as before.")


def _apply(editing: Editing, bench: Workbench, key: str, slots: Callable[[], bulk.Slots]) -> None:
    """The end of a form that acts on many messages."""

    def apply() -> None:
        action = st.session_state[f"{key}-action"].lower()
        st.session_state["shorten-to"] = tokens = st.session_state[f"{key}-tokens"]
        choose_all(editing, bench, slots(), None if action == "reset" else Choice(action, tokens))

    st.segmented_control("Action", [*ACTIONS[:-1], "Reset"], default="Drop", required=True, key=f"{key}-action")
    st.number_input("Shorten each text to this many tokens", 16, MOST_TOKENS, SHORTEN_TO, 50, key=f"{key}-tokens")
    st.form_submit_button("Apply", on_click=apply)


@st.dialog("Edit the message", width="large", on_dismiss="rerun")
def _edit(editing: Editing, message: Message, texts: tuple[str, ...]) -> None:
    if not texts:
        note("This message has no text to edit. Tool calls can be shortened or dropped.", "info")
        return
    with st.form("edit", border=False):
        edited = tuple(
            st.text_area(f"Text {at}" if len(texts) > 1 else "Text", clean(text), height=260)
            for at, text in enumerate(texts, 1)
        )
        with st.container(horizontal=True):
            apply = st.form_submit_button("Apply", type="primary")
            revert = st.form_submit_button("Back to the recorded text")
    if revert:
        editing.change(lambda plan: plan.taking_back(message.id, "edit"))
        st.rerun()
    if apply:
        try:
            editing.edit(message, st.session_state["edit-began-with"], edited)
        except SpecError as error:
            st.session_state["edit-began-with"] = newer = texts_of(message, editing.plan.choices.get(message.id))
            note(f"{error} Press Apply again to replace it. It now reads:", "error")
            note("\n\n".join(newer), "muted")
        else:
            st.rerun()


def offer_to_drop_finished_tasks(editing: Editing, bench: Workbench) -> None:
    """Offer to cut what precedes the task in the URL, given as its first message's id. A link alone edits nothing."""

    def drop(slots: bulk.Slots) -> None:
        choose_all(editing, bench, slots, Choice("drop"))
        navigation.put("task", None)

    messages, wanted = bench.session.messages, st.query_params.get("task")
    navigation.ends_with("task", "session")
    start = next((index for index, message in enumerate(messages) if message.id == wanted), None) if wanted else None
    if start is None:
        return
    earlier, task = bulk.before(bench, start), f"“{snippet(messages[start].typed_text, 80)}”"
    if not earlier:
        note(f"Nothing from before {task} is still in the context.", "info")
        return
    output = {slot: None for slot in earlier if bench.messages[slot].author == "tool"}
    note(
        f"The context still holds {count(len(earlier), 'message')} from before {task}. "
        "Dropping them drops the instructions typed there too. The system prompt stays, as does whatever you "
        "pinned, kept or edited.",
        "info",
    )
    with side_by_side():
        st.button("Drop the finished tasks", type="primary", on_click=drop, args=(earlier,))
        if output:
            st.button("Drop only their tool output", on_click=drop, args=(output,))
        st.button("Not now", type="tertiary", on_click=navigation.put, args=("task", None))
