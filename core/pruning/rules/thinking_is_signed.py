"""Thinking goes back only with its signature."""

from __future__ import annotations

from collections.abc import Iterator

from ctxlab.core.model import Message, Part, Thinking
from ctxlab.core.pruning.rules.rule import Position, Rewrite, Rule


def _is_unsigned(part: Part) -> bool:
    return type(part) is Thinking and not part.signed


def check(message: Message, place: Position) -> Iterator[str]:
    if any(map(_is_unsigned, message.parts)):
        yield "its thinking has no signature"


def mend(draft: Rewrite) -> None:
    draft.remove(_is_unsigned, "thinking without a signature is refused")


RULE = Rule("thinking is signed", ["anthropic"], check, mend)
