"""Which messages no strategy may cut."""

from __future__ import annotations

from collections.abc import Collection

from ctxlab.core.pruning.recording import Recording


class Protection:
    """Some messages are protected for good, and the newest only until newer ones come."""

    def __init__(self, recording: Recording, pins: Collection[str] = ()) -> None:
        self.pins = frozenset(pins)  # message ids
        self.kept_by_hand: Collection[int] = ()
        self._recording = recording
        self._is_conversation = False  # as against a list of retrieved chunks, which has no newest
        self._lasting: dict[int, str] = {}
        self._passing: dict[int, str] = {}

    def add(self, index: int) -> None:
        message = self._recording.messages[index]
        self._is_conversation |= message.author in ("person", "model")
        if message.role == "system":
            self._lasting[index] = "system text is always kept"
        if message.pinned or message.id in self.pins:
            self._protect(self._lasting, index, "it is pinned")

    def reason(self, index: int) -> str | None:
        """Why message `index` outlives every strategy, or None."""
        return self._lasting.get(index) or self._passing.get(index)

    def renew(self) -> set[int]:
        """Move the protection of the newest messages along. Returns the indices for which it changed."""
        recording = self._recording
        passing: dict[int, str] = {}
        for index in self.kept_by_hand:
            self._protect(passing, index, "it is kept by hand")
        if self._is_conversation:
            self._protect(passing, len(recording.messages) - 1, "it is the newest message")
        if recording.newest_typed is not None:
            self._protect(passing, recording.newest_typed, "it is the newest message that a person typed")
        for call in {recording.rounds.newest, recording.rounds.newest_whole}:
            if call is not None:
                passing.update(dict.fromkeys(recording.rounds.members(call), "it is in the newest tool round"))
        changed = passing.keys() ^ self._passing.keys()
        self._passing = passing
        return changed

    def _protect(self, reasons: dict[int, str], index: int, reason: str) -> None:
        reasons[index] = reason
        for link in self._recording.rounds.origins.get(index, ()):
            reasons.setdefault(link.call, "its result is protected")
