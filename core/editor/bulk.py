"""One choice for many messages: a range of them, or all of a kind, such as one tool's output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ctxlab.core.editor.hand_plan import Choice, HandPlan, edit_for, editable
from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.model import Message, ToolResult
from ctxlab.core.placeholders import REMOVED_RESULT
from ctxlab.core.replay.timeline import Entry
from ctxlab.core.text.shortening import shorten
from ctxlab.core.text.tokens import message_tokens

Slots = Mapping[int, frozenset[str] | None]
"""Whole messages or, where one holds several tools' results, the ids of the calls whose results are meant."""

CHOSEN_TO_STAY = {"keep", "pin", "edit"}
_AUTHORS = {
    "tool": "All tool output",
    "person": "Messages that a person typed",
    "client": "Messages that the app added",
}


class Kind(NamedTuple):
    label: str
    slots: Slots


def kinds(bench: Workbench) -> list[Kind]:
    """The kinds of message in the context, each tool's output among them."""
    general: dict[str, dict[int, frozenset[str] | None]] = defaultdict(dict)
    by_tool: dict[str, dict[int, frozenset[str] | None]] = defaultdict(dict)
    tools: dict[str, str] = {}  # by call id
    for slot, message in enumerate(bench.messages):
        tools.update((call.id, call.name) for call in message.calls)
        if message.role != "system":
            general[_AUTHORS.get(message.author, "Tool calls" if message.calls else "Replies")][slot] = None
        for name in {tools[result.call_id] for result in message.results if result.call_id in tools}:
            own = [result.call_id for result in message.results if tools.get(result.call_id) == name]
            by_tool[f"Output of {name}"][slot] = None if len(own) == len(message.parts) else frozenset(own)
    return [Kind(label, slots) for group in (by_tool, general) for label, slots in sorted(group.items())]


def before(bench: Workbench, start: int) -> Slots:
    """The slots between the first prompt and message `start`. What precedes the first prompt applies to every task."""
    first = next((index for index, message in enumerate(bench.session.messages) if message.typed), 0)
    return {
        slot: None
        for slot, message in enumerate(bench.messages)
        if first <= bench.positions[slot] < start and message.role != "system"
    }


def choose_all(bench: Workbench, plan: HandPlan, slots: Slots, choice: Choice | None) -> tuple[HandPlan, int]:
    """The plan with this choice, and how many messages a cut spared because they were pinned, kept or edited."""
    if choice is None or choice.action not in ("drop", "shorten"):
        return plan.choosing([bench.messages[slot].id for slot in slots], choice), 0
    changes, spared = {}, 0
    for slot, call_ids in slots.items():
        entry = bench.entry(slot)
        held = plan.choices.get(entry.message.id)
        # An edit of part of a message is made on what is sent, so it loses no earlier edit.
        loses_edit = call_ids is None and choice.action == "drop"
        if held and (CHOSEN_TO_STAY if loses_edit else CHOSEN_TO_STAY - {"edit"}) & set(held.actions):
            spared += 1
        elif cut := choice if call_ids is None else _part_cut(entry, call_ids, choice):
            combined = held.then(cut) if held else cut
            if cut.action == "drop" or _is_smaller(entry, combined):
                changes[entry.message.id] = combined
    return plan.with_choices(changes), spared


def _part_cut(entry: Entry, call_ids: frozenset[str], choice: Choice) -> Choice | None:
    """An edit that cuts just these results."""
    parts = editable(entry.own) if entry.own and entry.fate != "dropped" else []
    if len(parts) != len(editable(entry.message)):
        return None
    texts = [part.text for part in parts]
    for at, part in enumerate(parts):
        if isinstance(part, ToolResult) and part.call_id in call_ids:
            texts[at] = REMOVED_RESULT if choice.action == "drop" else shorten(part.text, choice.max_tokens)
    return Choice("edit", texts=tuple(texts))


def _is_smaller(entry: Entry, choice: Choice) -> bool:
    """Whether the choice shrinks the message. Shortening overrules the strategy, which may have cut more."""
    edit = edit_for(entry.position, entry.message, choice)
    result: Message = edit.message if edit and edit.message else entry.message
    return entry.own is not None and message_tokens(result) < message_tokens(entry.own)
