"""System text inside the conversation follows a user turn, and is last or precedes a reply.

Only what pruning did is judged, since plain chat dicts under these rules may be bound for a provider without this one.
"""

from __future__ import annotations

from collections.abc import Iterator

from ctxlab.core.model import Message
from ctxlab.core.pruning.rules.rule import Position, Rewrite, Rule


def _is_system_text(message: Message | None) -> bool:
    """One that only sets `output_config` may stand between any two turns."""
    if message is None or message.role != "system":
        return False
    return bool(message.text) or set(message.unknown_kinds) != {"output_config"}


def _needs_user(message: Message, previous: Message | None) -> bool:
    if previous is None:
        return message.role == "system"
    return _is_system_text(message) and previous.role not in ("user", "tool")


def _needs_reply(message: Message, previous: Message | None) -> bool:
    return _is_system_text(previous) and message.role != "assistant"


def check(message: Message, place: Position) -> Iterator[str]:
    if place.after_cut and _needs_user(message, place.previous):
        yield "it is system text that does not follow a user turn"
    elif place.after_cut and _needs_reply(message, place.previous):
        yield "it follows system text, and is no reply"


def mend(draft: Rewrite) -> None:
    first, previous = draft.opening, draft.place.previous
    if first is None or (not draft.place.after_cut and first is draft.message):
        return
    if draft.history.recording.is_inner_system(draft.index) and _needs_user(first, previous):
        draft.open_with("user", "system text must follow a user turn")
    if _needs_reply(first, previous):
        draft.open_with("assistant", "system text must be followed by a reply")


RULE = Rule("system in place", ["anthropic"], check, mend)
