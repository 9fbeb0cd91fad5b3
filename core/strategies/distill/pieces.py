"""The texts that `distill` can cut: each tool output, and each long tool argument."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import getitem
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, Thinking, ToolCall, ToolResult
from ctxlab.core.pruning.plan import History
from ctxlab.core.strategies.distill.excerpt import Excerpt
from ctxlab.core.strategies.outputs import cuttable, is_excluded, output_tokens, rewritten
from ctxlab.core.text.literals import decoded
from ctxlab.core.text.tokens import text_tokens
from ctxlab.core.tool_calls import COMMAND_KEYS, Action, reports_failure

SMALL = 60  # tokens; the note on a cut would take most of the saving
FAILURES_SHOWN = 4  # lines: the first few, and the last, which is often a summary
LONGEST_TELLING = 300  # characters
DOCUMENTS = (".md", ".mdx", ".txt", ".rst")
MAX_DEPTH = 4  # of an argument within its call's JSON
_PLAN = re.compile(r"plan|spec|todo|task|design|prd|roadmap", re.IGNORECASE)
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
    def is_document(self) -> bool:
        return any(file.endswith(DOCUMENTS) for file in self.action.file_names)

    @property
    def is_plan(self) -> bool:
        return self.is_document and _PLAN.search(self.action.subject) is not None

    def is_cuttable(self, history: History) -> bool:
        """An argument can go only if its call's result can carry the note on it."""
        if self.path is None:
            return True
        results = [(index, result) for index in history.unit(self.index) for result in _results(history, index)]
        own = [(index, result) for index, result in results if result.call_id == self.action.call.id]
        return len(own) == 1 and not own[0][1].typed_text and not history.protected(own[0][0])

    @cached_property
    def telling_rows(self) -> list[int]:
        """The rows that always stay: those that say what a command or a patch was, or that a run failed."""
        lines = self.excerpt.exact
        if self.path is None:
            rows = [row for row, line in enumerate(lines) if reports_failure(line)] if self.action.failure else []
            complaint = self.action.failure.partition("\n")[0].strip()
            rows = rows or [row for row, line in enumerate(lines) if complaint and line == complaint][:1]
            rows = rows[: FAILURES_SHOWN - 1] + rows[-1:]
        else:
            is_script = not self.path or self.path[0] in COMMAND_KEYS
            rows = [row for row, line in enumerate(lines) if line.startswith("*** ") or (is_script and row == 0)]
        return [row for row in rows if len(lines[row]) <= LONGEST_TELLING]

    def excerpt_of(self, rows: Sequence[int], names: Sequence[int], whereabouts: str) -> str:
        """Return the note that stands for it, with these rows and the names of these numbers."""
        if self.path is not None:
            what = f"Left out of the call, its {self.path[-1] if self.path and type(self.path[-1]) is str else 'input'}"
        else:
            what = "Old output" + " that reports a FAILURE" * bool(self.action.failure)
            what += ", less its pictures" * self.has_media
        written = [self.excerpt.names[number].written for number in names]
        return self.excerpt.render(what, {*rows, *self.telling_rows}, written, whereabouts)


def _results(history: History, index: int) -> list[ToolResult]:
    return message.results if (message := history.messages[index]) else []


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
            for path, text in long_arguments(call):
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
    yield from (text for call in message.calls for _, text in long_arguments(call))


def long_arguments(call: ToolCall) -> Iterator[tuple[Path, str]]:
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


def with_cuts(
    history: History, start: int, texts: Mapping[Piece, str | None], thinking: bool, appendix: str
) -> dict[int, Message]:
    """Return the messages of a round, with these texts in place of its pieces.

    Models copy a note that they find in an argument into their next calls. So a cut argument is left out of its call,
    and its note goes to the end of the call's result.
    """
    parts = {index: list(message.parts) for index in history.unit(start) if (message := history.messages[index])}
    notes: dict[str, str] = {}
    for piece, text in texts.items():
        if text is not None:
            part: Any = parts[piece.index][piece.position]
            if piece.path is not None:
                notes[part.id] = f"{notes.get(part.id, '')}\n{text}"
            parts[piece.index][piece.position] = (
                rewritten(part, text) if piece.path is None else _without(part, piece.path)
            )
    outputs = [(parts[index], n) for index in parts if (message := history.messages[index]) for n, _ in message.outputs]
    for number, (own, position) in enumerate(outputs, 1):
        output: Any = own[position]
        if more := notes.get(getattr(output, "call_id", ""), "") + appendix * (number == len(outputs)):
            own[position] = replace(output, text=output.text + more)
    return {
        index: message.with_parts(part for part in own if thinking or type(part) is not Thinking)
        for index, own in parts.items()
        if (message := history.messages[index])
    }


def _without(call: ToolCall, path: Path) -> ToolCall:
    if not path:
        return replace(call, arguments="")
    data = decoded(call.arguments)
    holder = reduce(getitem, path[:-1], data)
    if isinstance(holder, dict):
        del holder[path[-1]]
    else:
        holder[path[-1]] = ""
    return replace(call, arguments=json.dumps(data, ensure_ascii=False))
