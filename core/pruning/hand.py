"""A plan made by hand: a spec to start from, and a choice for single messages. It is stored, so it names them by id."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from ctxlab.core.model import Message, Part, Text, ToolCall, ToolResult
from ctxlab.core.pruning.plan import Edit
from ctxlab.core.pruning.thinking import ThinkingMode
from ctxlab.core.text.literals import decoded
from ctxlab.core.text.shortening import shorten

HandAction = Literal["keep", "pin", "drop", "shorten", "edit"]


class Choice(Struct, frozen=True):
    """A keep overrules the strategy. A pin also tells it, so that it can make room elsewhere."""

    action: HandAction
    max_tokens: int = 200  # for "shorten", per text
    texts: tuple[str, ...] = ()  # for "edit", one for each of `editable(message)`


class HandPlan(Struct, frozen=True):
    spec: str = "none"
    choices: dict[str, Choice] = field(default_factory=dict)
    thinking: ThinkingMode = "auto"

    @property
    def pins(self) -> frozenset[str]:
        return frozenset(id for id, choice in self.choices.items() if choice.action == "pin")

    def choosing(self, ids: Iterable[str], choice: Choice | None) -> HandPlan:
        """The plan with this choice for these messages; None leaves them to the strategy again."""
        choices = dict(self.choices)
        for id in ids:
            if choice is None:
                choices.pop(id, None)
            else:
                choices[id] = choice
        return replace(self, choices=choices)


def editable(message: Message) -> list[Text | ToolResult]:
    return [part for part in message.parts if isinstance(part, Text | ToolResult)]


def edit_for(index: int, message: Message, choice: Choice) -> Edit | None:
    """None for the choices that change nothing."""
    if choice.action == "drop":
        return Edit("drop", index, "dropped", "hand")
    if choice.action == "shorten":
        parts = [_shortened(part, choice.max_tokens) for part in message.parts]
        reason = f"shortened to {choice.max_tokens:,} tokens"
    elif choice.action == "edit":
        texts = iter(choice.texts)
        parts = [replace(p, text=next(texts, p.text)) if isinstance(p, Text | ToolResult) else p for p in message.parts]
        reason = "edited"
    else:
        return None
    return Edit(
        "replace", index, reason, "hand", message if tuple(parts) == message.parts else message.with_parts(parts)
    )


def _shortened(part: Part, max_tokens: int) -> Part:
    if isinstance(part, Text | ToolResult):
        return replace(part, text=shorten(part.text, max_tokens))
    if not isinstance(part, ToolCall):
        return part
    arguments: Any = decoded(part.arguments)
    if not isinstance(arguments, dict):
        return part if arguments is not None else replace(part, arguments=shorten(part.arguments, max_tokens))
    cut = {key: shorten(value, max_tokens) if isinstance(value, str) else value for key, value in arguments.items()}
    return part if cut == arguments else replace(part, arguments=json.dumps(cut, ensure_ascii=False))
