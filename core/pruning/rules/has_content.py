"""A message holds more than thinking and blank text. OpenAI asks that only of replies."""

from __future__ import annotations

from collections.abc import Iterator

from ctxlab.core.model import Message, Part, Text, Thinking
from ctxlab.core.placeholders import USER_FIRST
from ctxlab.core.pruning.rules.rule import EVERY_PROVIDER, Position, Rewrite, Rule


def is_blank(part: Part) -> bool:
    return type(part) is Text and (not part.text or part.text.isspace())


def is_content(part: Part) -> bool:
    return type(part) is not Thinking and not is_blank(part)


def _may_be_blank(message: Message, place: Position) -> bool:
    return message.role in ("user", "system") and place.provider not in USER_FIRST


def check(message: Message, place: Position) -> Iterator[str]:
    if not any(map(is_content, message.parts)) and message.role != "system" and not _may_be_blank(message, place):
        yield "it is empty" if all(map(is_blank, message.parts)) else "it holds only thinking"


def mend(draft: Rewrite) -> None:
    message = draft.message
    if message is None or any(map(is_content, message.parts)):
        return
    if not message.parts or not _may_be_blank(message, draft.place):
        draft.drop("it is empty" if all(map(is_blank, message.parts)) else "thinking cannot stand alone in a message")


RULE = Rule("has content", EVERY_PROVIDER, check, mend)
