"""The texts that `distill` can cut: each tool output, and each long tool argument."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, ToolCall, ToolResult
from ctxlab.core.pruning.plan import History
from ctxlab.core.strategies.distill.excerpt import Excerpt
from ctxlab.core.strategies.outputs import cuttable, is_excluded, output_tokens, rewritten, with_changes
from ctxlab.core.text.literals import decoded
from ctxlab.core.text.tokens import text_tokens
from ctxlab.core.tool_calls import Action

SMALL = 60  # tokens; the note on a cut would take most of the saving
MAX_DEPTH = 4  # of an argument within its call's JSON
_REPLACED = re.compile(r"old|search|find|before", re.IGNORECASE)

Path = tuple[str | int, ...]


@dataclass(eq=False)
class Piece:
    position: int  # of its part in the message
    index: int
    path: Path | None  # to an argument; None for an output
    kind: str  # one of `features.KINDS`
    action: Action
    excerpt: Excerpt
    whole: str  # as recorded, before any earlier strategy shortened it
    tokens: int
    turn: int
    typed_before: int
    has_media: bool = False
    is_error: bool = False
    text: str | None = None  # what is sent in its place, once it is cut
    left: int = field(init=False)  # the tokens that are sent

    def __post_init__(self) -> None:
        self.left = self.tokens

    @property
    def what(self) -> str:
        if self.path is not None:
            return "Shortened after the call"
        return "Old output, less its pictures" if self.has_media else "Old output"


def pieces_of(history: History, index: int, when: tuple[int, int], exclude: Sequence[str], inputs: bool) -> list[Piece]:
    """`when` is the turn, and how many typed messages have come."""
    message, found = history.messages[index], []
    recorded = {_identity(*output): output[1] for output in history.recording.messages[index].outputs}
    for position, part in cuttable(history, index, exclude):
        if (tokens := output_tokens(part)) > SMALL:
            action, excerpt = history.recording.action_behind(index, part), Excerpt(part.text, unpack=True)
            whole = recorded.get(_identity(position, part), part).text
            piece = Piece(position, index, None, action.kind, action, excerpt, whole, tokens, *when)
            if isinstance(part, ToolResult):
                piece.has_media, piece.is_error = bool(part.media), part.is_error
            found.append(piece)
    for position, call in enumerate(message.parts if message and inputs else ()):
        if type(call) is ToolCall and not is_excluded(call.name, exclude):
            for path, text in _long_arguments(call):
                action = Action(call)
                kind = "new text" if action.kind == "edit" else "other argument"
                if kind == "new text" and path and _REPLACED.search(str(path[-1])):
                    kind = "old text"
                found.append(
                    Piece(position, index, path, kind, action, Excerpt(text, False), text, text_tokens(text), *when)
                )
    return found


def _identity(position: int, output: Part) -> str | int:
    return output.call_id if isinstance(output, ToolResult) else position


def cuttable_texts(message: Message) -> Iterator[str]:
    """Every text of a recorded message that a note may stand for."""
    yield from (part.text for _, part in message.outputs)
    yield from (text for call in message.calls for _, text in _long_arguments(call))


def _long_arguments(call: ToolCall) -> Iterator[tuple[Path, str]]:
    """A text of one line is a path or a command, which says what the call did."""

    def within(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
        if isinstance(value, str):
            if "\n" in value and text_tokens(value) > SMALL:
                yield path, value
        elif isinstance(value, dict | list) and len(path) < MAX_DEPTH:
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from within(item, (*path, key))

    if text_tokens(call.arguments) > SMALL:
        data = decoded(call.arguments)
        yield from within(call.arguments if data is None else data, ())


def with_cuts(message: Message, pieces: Sequence[Piece]) -> Message:
    """The message with each of its pieces as it has been cut. Arguments stay JSON, of the same shape."""
    changes: dict[int, Part] = {}
    arguments: dict[int, Any] = {}
    for piece in pieces:
        part: Any = message.parts[piece.position]
        if piece.text is None:
            continue
        if piece.path is None:
            changes[piece.position] = rewritten(part, piece.text)
        elif not piece.path:
            changes[piece.position] = replace(part, arguments=piece.text)
        else:
            data = arguments[piece.position] = arguments.get(piece.position) or decoded(part.arguments)
            reduce(getitem, piece.path[:-1], data)[piece.path[-1]] = piece.text
    for position, data in arguments.items():
        changes[position] = replace(message.parts[position], arguments=json.dumps(data, ensure_ascii=False))
    return with_changes(message, changes)
