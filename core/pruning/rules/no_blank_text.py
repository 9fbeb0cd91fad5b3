"""No text block is empty or all white space."""

from __future__ import annotations

from collections.abc import Iterator

from ctxlab.core.model import Message
from ctxlab.core.placeholders import USER_FIRST
from ctxlab.core.pruning.rules.has_content import is_blank, is_content
from ctxlab.core.pruning.rules.rule import Position, Rewrite, Rule


def check(message: Message, place: Position) -> Iterator[str]:
    # A message that has nothing else is the concern of `has_content`.
    if message.role != "system" and any(map(is_blank, message.parts)) and any(map(is_content, message.parts)):
        yield "it has an empty text block"


def mend(draft: Rewrite) -> None:
    draft.remove(is_blank, "an empty text block is refused")


RULE = Rule("no blank text", USER_FIRST, check, mend)
