"""Looks up, from a replay's changes, what became of any message at any turn."""

from __future__ import annotations

from bisect import bisect_right
from typing import Literal, NamedTuple

from ctxlab.core.model import Message, Session
from ctxlab.core.pruning.audit import AuditEdit
from ctxlab.core.replay.results import Change, Replay

Fate = Literal["kept", "protected", "edited", "dropped"]


class Entry(NamedTuple):
    """One message of a history, and what is sent in its place."""

    position: int  # its index in the session
    message: Message
    sent: tuple[Message, ...]
    edits: tuple[AuditEdit, ...]

    @property
    def own(self) -> Message | None:
        """What is left of the message itself."""
        return next((sent for sent in self.sent if sent.id == self.message.id), None)

    @property
    def fate(self) -> Fate:
        actions = {edit.action for edit in self.edits}
        if self.own is None or "drop" in actions:  # a placeholder may stand where a dropped result was
            return "dropped"
        return "edited" if self.own.parts != self.message.parts else "protected" if "keep" in actions else "kept"

    @property
    def reason(self) -> str:
        return "; ".join(edit.reason if edit.action == "keep" else f"{edit.by}: {edit.reason}" for edit in self.edits)


class Timeline:
    def __init__(self, session: Session, replay: Replay) -> None:
        self.session = session
        self.replay = replay
        self._indices = {message.id: index for index, message in enumerate(session.messages)}
        self._restarts = [turn.number for turn in replay.turns if turn.restart]
        self.changes: dict[int, list[tuple[int, Change]]] = {}  # by message index: (turn, change), in order
        for turn in replay.turns:
            for change in turn.changes:
                self.changes.setdefault(change.index, []).append((turn.number, change))

    def history(self, turn: int) -> list[Message]:
        return self.session.history(self.replay.turns[turn - 1].index)

    def entry(self, message: Message, turn: int) -> Entry:
        """`message` must be in the history of that turn."""
        index = self._indices[message.id]
        changes = self.changes.get(index, [])
        found = bisect_right(changes, turn, key=lambda item: item[0])
        if found and changes[found - 1][0] >= self._restarts[bisect_right(self._restarts, turn) - 1]:
            change = changes[found - 1][1]
            return Entry(index, message, change.sent, change.edits)
        return Entry(index, message, (message,), ())

    def survival(self, turns: list[int], indices: list[int]) -> list[list[Fate | Literal["compacted"] | None]]:
        """For each of these messages, its fate at each of these turns; None before it was sent."""
        columns: list[list[Fate | Literal["compacted"] | None]] = []
        for turn in turns:
            reply = self.replay.turns[turn - 1].index
            present = {message.id for message in self.history(turn)} if self.session.compactions else None
            column: list[Fate | Literal["compacted"] | None] = []
            for index in indices:
                message = self.session.messages[index]
                if index >= reply:
                    column.append(None)
                else:
                    column.append(
                        self.entry(message, turn).fate if present is None or message.id in present else "compacted"
                    )
            columns.append(column)
        return [list(row) for row in zip(*columns, strict=True)]
