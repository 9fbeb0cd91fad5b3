"""Cuts one batch of messages, knowing what the rest of the context still holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ctxlab.core.model import Message, Part, ToolCall, ToolResult
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.strategies.distill.arguments import shorten_arguments
from ctxlab.core.strategies.distill.excerpt import Excerpt, keys_in
from ctxlab.core.strategies.distill.worth import Output, choose
from ctxlab.core.strategies.outputs import cuttable, is_excluded, output_tokens, outputs, rewritten, with_changes
from ctxlab.core.text.literals import shown_texts, unpacked
from ctxlab.core.text.tokens import text_tokens

SMALL_OUTPUT = 40  # tokens; the note on a cut would take most of the saving
ASKED_LENGTH = 300  # characters of a call that say what it was about


class _Pool:
    """The literals and lines that some of the messages hold."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._by_message: dict[int, set[str]] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._counts

    def put(self, index: int, keys: set[str]) -> None:
        self.remove(index)
        self._by_message[index] = keys
        self._counts.update(keys)

    def remove(self, index: int) -> None:
        for key in self._by_message.pop(index, ()):
            self._counts[key] -= 1
            if not self._counts[key]:
                del self._counts[key]


class Cutter:
    def __init__(self, exclude: Sequence[str]) -> None:
        self._exclude = exclude
        self._held = _Pool()  # everything in the context
        self._settled = _Pool()  # the part of it that no later batch will cut
        self._shown: Counter[str] = Counter()

    def note(self, history: History, index: int, message: Message, new: bool) -> None:
        keys = self._hold(index, message, settled=not message.calls and not cuttable(history, index, self._exclude))
        if new:
            self._shown.update(keys)

    def forget(self, index: int) -> None:
        self._held.remove(index)
        self._settled.remove(index)

    def cut_arguments(self, history: History, plan: Plan, indices: Sequence[int]) -> None:
        for index in reversed(indices):
            message = history.messages[index]
            if message is None or not message.calls:
                continue
            changes: dict[int, Part] = {
                position: replace(part, arguments=arguments)
                for position, part in enumerate(message.parts)
                if type(part) is ToolCall
                and not is_excluded(part.name, self._exclude)
                and (arguments := shorten_arguments(part.arguments, self._settled)) != part.arguments
            }
            if changes:
                message = with_changes(message, changes)
                plan.replace(index, message, "old tool arguments, less the lines that other messages repeat")
            self._hold(index, message, settled=True)

    def cut_outputs(self, history: History, plan: Plan, indices: Sequence[int], share: float, final: bool) -> list[int]:
        """Leave `share` of these messages' tool output. Returns the messages that had any worth cutting."""
        sources: dict[tuple[int, int], Output] = {}
        messages: dict[int, Message] = {}
        quota = 0.0
        for index in indices:
            message = history.messages[index]
            for position, part in cuttable(history, index, self._exclude):
                if message and output_tokens(part) > SMALL_OUTPUT:
                    messages[index] = message
                    sources[index, position] = Output(Excerpt(part.text, unpack=True), _asked(history, index, part))
                    quota += share * text_tokens(part.text)
                    self.forget(index)
        choose(list(sources.values()), quota, self._held, self._shown)
        for index, message in messages.items():
            changes: dict[int, Part] = {}
            for position, part in outputs(message):
                if (source := sources.get((index, position))) is not None:
                    text = source.excerpt.render(
                        "Old output, less its pictures" if getattr(part, "media", ()) else "Old output"
                    )
                    if text_tokens(text) < output_tokens(part):
                        changes[position] = rewritten(part, text)
            if changes:
                message = with_changes(message, changes)
                plan.replace(index, message, "old tool output, cut to the names and lines likeliest to be needed")
            self._hold(index, message, settled=final)
        return list(messages)

    def _hold(self, index: int, message: Message, settled: bool) -> set[str]:
        keys = keys_in("\n".join(shown_texts(message, thinking=False)))
        self._held.put(index, keys)
        if settled:
            self._settled.put(index, keys)
        else:
            self._settled.remove(index)
        return keys


def _asked(history: History, index: int, part: Part) -> str:
    if isinstance(part, ToolResult):
        origin = history.call_of(index, part.call_id)
        return "\n".join(unpacked(origin[1].arguments))[:ASKED_LENGTH] if origin else ""
    return history.recording.messages[index - 1].text[-ASKED_LENGTH:] if index else ""
