"""Which messages no strategy may cut."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from ctxlab.core.model import Message
from ctxlab.core.pruning import instruction_files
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
        self._readings: dict[tuple[str, str | None], int] = {}  # the newest whole reading, by path and by arguments
        self._referred: dict[tuple[str, str | None], int] = {}  # those that a "file unchanged" result points at
        self.unknown: Counter[str] = Counter()  # the blocks that protect their messages, by kind

    def add(self, index: int) -> None:
        message = self._recording.messages[index]
        self._is_conversation |= message.author in ("person", "model")
        if message.role == "system":
            self._lasting[index] = "system text is always kept"
        if message.pinned or message.id in self.pins:
            self._protect(self._lasting, index, "it is pinned")
        elif kinds := message.unknown_kinds:
            self._protect(self._lasting, index, f"its {kinds[0]} block must go back as it came")
        elif self._recording.open_calls.touches(message):
            self._protect(self._lasting, index, "its call stays open, or is in a block that is not interpreted")
        elif instruction_files.is_injected_rules(message):
            self._protect(self._lasting, index, "it holds a skill, rules or the summary of earlier messages")
        self.unknown.update(message.unknown_kinds)
        self._note_results(index, message)

    def _note_results(self, index: int, message: Message) -> None:
        for _, output in message.outputs:
            action = self._recording.action_behind(index, output)
            if action.result.is_error:
                continue
            if instruction_files.loads_rules(action):
                self._protect(self._lasting, index, "it holds a skill or rules that the agent loaded")
            if not action.is_file_read or (path := action.path) is None:
                continue
            exact = path, action.call.arguments
            if not instruction_files.says_unchanged(action.result):
                self._readings[exact] = self._readings[path, None] = index
                self._referred.pop(exact, None)
            elif (earlier := self._readings.get(exact, self._readings.get((path, None)))) is not None:
                self._referred[exact] = earlier

    def reason(self, index: int) -> str | None:
        """Why message `index` outlives every strategy, or None."""
        return self._lasting.get(index) or self._passing.get(index)

    def is_lasting(self, index: int) -> bool:
        return index in self._lasting

    def indices(self) -> set[int]:
        return self._lasting.keys() | self._passing.keys()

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
        if recording.newest_answer is not None and recording.newest_answer >= (recording.newest_typed or 0):
            self._protect(passing, recording.newest_answer, "it is the newest answer that a person gave")
        for index in self._referred.values():
            self._protect(passing, index, "a later result says that this file is unchanged")
        for call in {recording.rounds.newest, recording.rounds.newest_whole}:
            if call is not None:
                passing.update(dict.fromkeys(recording.rounds.members(call), "it is in the newest tool round"))
        changed = {index for index, _ in passing.items() ^ self._passing.items()}
        self._passing = passing
        return changed

    def _protect(self, reasons: dict[int, str], index: int, reason: str) -> None:
        reasons[index] = reason
        for link in self._recording.rounds.origins.get(index, ()):
            reasons.setdefault(link.call, "its result is protected")
