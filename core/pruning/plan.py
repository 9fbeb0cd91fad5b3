"""What a strategy sees (`History`) and what it answers (`Plan`)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ctxlab.core.model import Message, Provider, ToolCall
from ctxlab.core.placeholders import BRIDGE_TOKENS, PLACEHOLDER_TOKENS, USER_FIRST
from ctxlab.core.pruning.protection import Protection
from ctxlab.core.pruning.recording import Recording
from ctxlab.core.text.tokens import message_tokens

Action = Literal["drop", "replace", "insert", "keep"]


class Edit(Struct, frozen=True):
    """One change to the context. "keep" appears only in audits, for a cut that protection overruled."""

    action: Action
    index: int
    reason: str
    by: str  # a strategy's name, "hand" or "repair"
    message: Message | None = None  # the new content of a replace or an insert


class Charge(Struct, frozen=True):
    """A model call that a strategy made for itself."""

    model: str
    input_tokens: int
    output_tokens: int


class History:
    """The messages before a turn, as the earlier strategies of a chain left them."""

    def __init__(self, recording: Recording, protection: Protection, fixed_tokens: int = 0) -> None:
        self.recording = recording
        self.protection = protection
        self.messages: list[Message | None] = []  # None where a message has been dropped
        self.sizes: list[int] = []  # tokens, with room for the placeholders that repair would add
        self.tokens = fixed_tokens  # in all, with tool definitions and inserted messages

    def __len__(self) -> int:
        return len(self.messages)

    def __iter__(self) -> Iterator[tuple[int, Message]]:
        """(index, message) for each message still there."""
        return ((index, message) for index, message in enumerate(self.messages) if message is not None)

    @property
    def provider(self) -> Provider:
        return self.recording.provider

    def protected(self, index: int) -> bool:
        """Whether cuts to this message are overruled for now. They take effect once its protection ends."""
        return self.protection.reason(index) is not None

    def unit(self, index: int) -> range:
        """The messages that stand or fall with this one: its tool round, or itself alone."""
        starts = self.recording.rounds.starts
        start = starts[index]
        links = self.recording.rounds.answers.get(start, ())
        return range(start, max([start, *(link.result for link in links if link.in_place)]) + 1)

    def holds_answer(self, index: int) -> bool:
        """Whether a person answered a call in this message's tool round, which then counts as typed."""
        return self.recording.rounds.starts[index] in self.recording.answered

    def call_of(self, index: int, call_id: str) -> tuple[int, ToolCall] | None:
        """The recorded call that a result in message `index` answers, with the index of its message."""
        return self.recording.rounds.call_of(self.recording.messages, index, call_id)

    def put(self, index: int, message: Message | None) -> bool:
        """Set one message. Returns whether it is another than before."""
        recording = self.recording
        if index == len(self.messages):
            self.messages.append(None)
            self.sizes.append(0)
            changed = True
        else:
            changed = self.messages[index] is not message
        self.messages[index] = message
        if message is None:
            links = recording.rounds.origins.get(index, ())
            size = PLACEHOLDER_TOKENS * sum([self.messages[link.call] is not None for link in links])
        else:
            size = recording.tokens[index] if message is recording.messages[index] else message_tokens(message)
            size += PLACEHOLDER_TOKENS * recording.rounds.loose.get(index, 0)
            size += 2 * BRIDGE_TOKENS * recording.is_inner_system(index)
        self.tokens += size - self.sizes[index]
        self.sizes[index] = size
        for link in recording.rounds.answers.get(index, ()):
            if link.result < len(self.messages) and self.messages[link.result] is None:
                self.put(link.result, None)
        return changed


class Plan:
    """One strategy's edits. Nothing is changed in place: `result` is the history that they would leave."""

    def __init__(self, by: str, history: History) -> None:
        self.by = by
        self.history = history
        self.result = History(history.recording, history.protection, history.tokens)
        self.edits: dict[int, Edit] = {}
        self.inserts: dict[int, Edit] = {}
        self.notes: list[str] = []  # shown in this turn's audit
        self.charges: list[Charge] = []
        self.originals: dict[Path, str] = {}  # the files that its notes name, with the text that each must hold
        self.touched: set[int] = set()  # indices whose outcome may have changed in this step
        self.moved: set[int] = set()  # indices whose message in `result` did change

    def drop(self, index: int, reason: str) -> None:
        self._set(index, Edit("drop", index, reason, self.by))

    def replace(self, index: int, message: Message, reason: str) -> None:
        """Send `message` (made with `Message.with_parts`) in place of the one at `index`."""
        self._set(index, Edit("replace", index, reason, self.by, message))

    def insert(self, index: int, message: Message, reason: str) -> None:
        """Send `message` before the one at `index`, or before its tool round. One insert fits at each place."""
        index = self.history.recording.rounds.starts[index]
        self.uninsert(index)
        self.inserts[index] = Edit("insert", index, reason, self.by, message)
        self.result.tokens += message_tokens(message)
        self.touched.add(index)

    def uninsert(self, index: int) -> None:
        edit = self.inserts.pop(index, None)
        if edit is not None and edit.message is not None:
            self.result.tokens -= message_tokens(edit.message)
            self.touched.add(index)

    def keep(self, index: int) -> None:
        """Take back a drop or a replace."""
        if self.edits.pop(index, None) is not None:
            self.settle((index,))

    def clear(self) -> None:
        for index in list(self.edits):
            self.keep(index)
        for index in list(self.inserts):
            self.uninsert(index)

    def exceeds(self, budget: int) -> bool:
        """Whether the context would be over `budget` once repaired."""
        recording = self.history.recording
        opening = None if recording.first is None else self.result.messages[recording.first]
        bridged = recording.provider in USER_FIRST and (opening is None or opening.role != "user")
        return self.result.tokens + (BRIDGE_TOKENS if bridged else 0) > budget

    def edit_at(self, index: int) -> Edit | None:
        """The drop or replace of this message, unless an earlier strategy has dropped it already."""
        return None if self.history.messages[index] is None else self.edits.get(index)

    def overruled(self, edit: Edit) -> str | None:
        """Why protection sets this edit aside, or None. Adding to a message is no cut."""
        reason = self.history.protection.reason(edit.index)
        if reason is None or edit.message is None:
            return reason
        before = self.history.messages[edit.index]
        only_adds = before is not None and edit.message.parts[: len(before.parts)] == before.parts
        return None if only_adds else reason

    def settle(self, indices: Iterable[int]) -> None:
        """Bring `result` up to date at these indices, which must be in order where they are new."""
        for index in indices:
            message = self.history.messages[index]
            edit = self.edit_at(index)
            if edit is not None and not self.overruled(edit):
                message = edit.message
            if self.result.put(index, message):
                self.moved.add(index)
            self.touched.add(index)

    def _set(self, index: int, edit: Edit) -> None:
        if not 0 <= index < len(self.history.messages):
            raise IndexError(f"{self.by} edits message {index}, but the history has {len(self.history)}")
        if self.edits.get(index) != edit:
            self.edits[index] = edit
            self.settle((index,))
