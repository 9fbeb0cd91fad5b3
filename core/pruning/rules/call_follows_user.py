"""A reply that calls a tool follows a user message or a result, never another reply."""

from __future__ import annotations

from collections.abc import Iterator

from ctxlab.core.model import Message
from ctxlab.core.pruning.rules.rule import Position, Rewrite, Rule


def check(message: Message, place: Position) -> Iterator[str]:
    if place.previous is not None and place.previous.role == "assistant" and message.calls:
        yield "its call follows another reply"


def mend(draft: Rewrite) -> None:
    draft.bridge(check, "a call must follow a user message or a result")


RULE = Rule("call follows user", ["gemini"], check, mend)
