"""Thinking opens its reply. Replies in a row merge into one, so a cut must not put another just before it."""

from __future__ import annotations

from collections.abc import Iterator

from ctxlab.core.model import Message, Thinking
from ctxlab.core.pruning.rules.rule import Position, Rewrite, Rule


def check(message: Message, place: Position) -> Iterator[str]:
    merges = place.after_cut and place.previous is not None and place.previous.role == message.role == "assistant"
    if merges and message.parts and type(message.parts[0]) is Thinking:
        yield "it merges with the reply before, so its thinking does not come first"


def mend(draft: Rewrite) -> None:
    draft.bridge(check, "two replies in a row would merge, and thinking must come first in a reply")


RULE = Rule("thinking first", ["anthropic"], check, mend)
