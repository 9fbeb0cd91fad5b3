"""The conversation opens with the user, or with the block that a compaction left."""

from __future__ import annotations

from collections.abc import Iterator

from ctxlab.core.model import COMPACTION, Message
from ctxlab.core.placeholders import USER_FIRST
from ctxlab.core.pruning.rules.rule import Position, Rewrite, Rule


def check(message: Message, place: Position) -> Iterator[str]:
    if place.previous is None and message.role == "assistant" and COMPACTION not in message.unknown_kinds:
        yield "the first message is not the user's"


def mend(draft: Rewrite) -> None:
    draft.bridge(check, "the first message must be the user's")


RULE = Rule("user first", USER_FIRST, check, mend)
