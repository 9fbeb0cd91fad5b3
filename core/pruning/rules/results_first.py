"""A message's results come before its other parts. Only Anthropic refuses otherwise, but all get this order."""

from __future__ import annotations

from collections.abc import Iterator

from ctxlab.core.model import Message, Part, ToolResult
from ctxlab.core.pruning.rules.rule import EVERY_PROVIDER, Position, Rewrite, Rule


def _in_order(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    return tuple(sorted(parts, key=lambda part: type(part) is not ToolResult))


def check(message: Message, place: Position) -> Iterator[str]:
    if place.provider == "anthropic" and message.role == "user" and _in_order(message.parts) != message.parts:
        yield "its results do not come first"


def mend(draft: Rewrite) -> None:
    if len(draft.parts) > 1 and (ordered := _in_order(draft.parts)) != draft.parts:
        draft.rewrite(ordered, "results must come before text")


RULE = Rule("results first", EVERY_PROVIDER, check, mend)
