"""A plan made by hand: a spec to start from, and a choice for single messages. It is stored, so it names them by id."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from ctxlab.core.model import Message, Part, Text, ToolCall, ToolResult
from ctxlab.core.pruning.plan import Edit
from ctxlab.core.pruning.thinking import ThinkingMode
from ctxlab.core.text.literals import decoded
from ctxlab.core.text.shortening import shorten

HandAction = Literal["keep", "pin", "drop", "shorten", "edit"]

SHORTEN_TO = 200  # tokens: a screenful, which shows what an output was and how it ended

# The earlier actions that each one ends. The others combine, and a dropped message keeps its edit for when it is back.
ENDS: dict[HandAction, set[HandAction]] = {
    "keep": {"drop"},
    "pin": {"drop"},
    "drop": {"keep"},
    "shorten": {"drop"},
    "edit": {"drop", "shorten"},
}


class Choice(Struct, frozen=True):
    """What is to become of one message.

    A keep overrules the strategy, and so do a shortening and an edit. A pin also tells the strategy, so that it can
    make room elsewhere.
    """

    action: HandAction  # the latest
    max_tokens: int = SHORTEN_TO  # for "shorten", per text
    texts: tuple[str, ...] = ()  # for "edit", one for each of `editable(message)`
    earlier: tuple[HandAction, ...] = ()  # the actions before it that still hold

    @property
    def actions(self) -> tuple[HandAction, ...]:
        return (*self.earlier, self.action)

    def then(self, later: Choice) -> Choice:
        """This choice combined with a later one. A pinned message cannot be dropped."""
        if later.action == "drop" and "pin" in self.actions:
            return self
        ended = {later.action, *ENDS[later.action]}
        return Choice(
            later.action,
            later.max_tokens if later.action == "shorten" else self.max_tokens,
            later.texts if later.action == "edit" else self.texts,
            tuple(action for action in self.actions if action not in ended),
        )

    def without(self, action: HandAction) -> Choice | None:
        rest = [other for other in self.actions if other != action]
        return (
            Choice(rest[-1], self.max_tokens, self.texts if "edit" in rest else (), tuple(rest[:-1])) if rest else None
        )


class HandPlan(Struct, frozen=True):
    spec: str = "none"
    choices: dict[str, Choice] = field(default_factory=dict)
    thinking: ThinkingMode = "auto"

    @property
    def pins(self) -> frozenset[str]:
        return frozenset(id for id, choice in self.choices.items() if "pin" in choice.actions)

    def actions(self, message_id: str) -> tuple[HandAction, ...]:
        return self.choices[message_id].actions if message_id in self.choices else ()

    def choosing(self, ids: Iterable[str], choice: Choice | None) -> HandPlan:
        """The plan with this choice added for these messages; None leaves them to the strategy again."""
        return self.with_choices(
            {id: self.choices[id].then(choice) if choice and id in self.choices else choice for id in ids}
        )

    def taking_back(self, message_id: str, action: HandAction) -> HandPlan:
        choice = self.choices.get(message_id)
        return self.with_choices({message_id: choice and choice.without(action)})

    def with_choices(self, changes: Mapping[str, Choice | None]) -> HandPlan:
        """The plan with exactly these choices for these messages."""
        return replace(self, choices={id: choice for id, choice in {**self.choices, **changes}.items() if choice})

    def merging(self, old: HandPlan, new: HandPlan) -> HandPlan:
        """This plan with the change from `old` to `new`, except where it has itself changed since `old`."""
        ids = old.choices.keys() | new.choices.keys()
        merged = self.with_choices(
            {id: new.choices.get(id) for id in ids if self.choices.get(id) == old.choices.get(id)}
        )
        return replace(
            merged,
            spec=new.spec if self.spec == old.spec else self.spec,
            thinking=new.thinking if self.thinking == old.thinking else self.thinking,
        )


def editable(message: Message) -> list[Text | ToolResult]:
    return [part for part in message.parts if isinstance(part, Text | ToolResult)]


def texts_of(message: Message, choice: Choice | None) -> tuple[str, ...]:
    """The message's editable texts, as edited so far."""
    recorded = tuple(part.text for part in editable(message))
    edited = choice.texts if choice and "edit" in choice.actions else ()
    return (*edited, *recorded[len(edited) :])[: len(recorded)]


def edit_for(index: int, message: Message, choice: Choice) -> Edit | None:
    """What is sent in the message's place, unless it is dropped. None for the choices that leave its text alone."""
    parts, reasons = list(message.parts), []
    if "edit" in choice.actions:
        texts = iter(texts_of(message, choice))
        parts = [replace(part, text=next(texts)) if isinstance(part, Text | ToolResult) else part for part in parts]
        reasons.append("edited")
    if "shorten" in choice.actions:
        parts = [_shortened(part, choice.max_tokens) for part in parts]
        reasons.append(f"shortened to {choice.max_tokens:,} tokens")
    if not reasons:
        return None
    changed = message if tuple(parts) == message.parts else message.with_parts(parts)
    return Edit("replace", index, " and ".join(reasons), "hand", changed)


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
