"""Thinking whose signature binds everything before it: when edits must wait, and which thinking they outdate."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import Literal

from ctxlab.core.model import Provider, Thinking
from ctxlab.core.pruning.recording import Recording

ThinkingMode = Literal["auto", "wait", "drop_block"]

FIRST_BINDING_VERSION = (5, 1)  # Anthropic's "preserved thinking" check starts with Claude Fable 5.1
WAITING = (
    "New edits wait for the tool loop to end, because its thinking is signed for the messages before it. To edit now, "
    'set prefix_mismatch_behavior="drop_block" on the request and thinking="drop_block" here.'
)
_VERSION = re.compile(r"claude\D*?(\d)(?:[-.](\d{1,2})(?!\d))?")


def binds_prefix(provider: Provider, model: str | None, mode: ThinkingMode = "auto") -> bool:
    """A model that we cannot place is taken to bind: waiting costs tokens, while a wrong edit fails the request."""
    if provider != "anthropic" or mode == "drop_block":
        return False
    version = _VERSION.search(model or "")
    return mode == "wait" or version is None or (int(version[1]), int(version[2] or 0)) >= FIRST_BINDING_VERSION


class ThinkingPolicy:
    """Thinking after the first edit is stripped. A running tool loop needs its own, so new edits wait for its end."""

    def __init__(self, recording: Recording, binds: bool) -> None:
        self.binds = binds
        self.stripped = range(0)  # the messages whose signed thinking is not sent
        self._recording = recording
        self._signed: list[int] = []
        self._loop_start = 0
        self._first_edit: int | None = None
        self._before_hand: tuple[int | None, range] | None = None

    def add(self, index: int) -> None:
        message = self._recording.messages[index]
        if message.role == "user":
            if index not in self._recording.rounds.origins:
                self._loop_start = index
        elif any(type(part) is Thinking and part.signed for part in message.parts):
            self._signed.append(index)

    @property
    def waiting(self) -> bool:
        """Whether the history ends inside a tool loop that has produced such thinking."""
        if not self.binds or not self._signed:
            return False
        rounds, last = self._recording.rounds, len(self._recording.messages) - 1
        return (last in rounds.origins or last in rounds.answers) and self._signed[-1] >= self._loop_start

    def strip_after(self, edited: Iterable[int]) -> set[int]:
        """Note these edits. Returns the messages whose thinking is stripped from now on."""
        earlier = [] if self._first_edit is None else [self._first_edit]
        self._first_edit = start = min([*earlier, *edited], default=None)
        if start is None:
            return set()
        end = self._loop_start if self.waiting else len(self._recording.messages)
        old = self.stripped
        self.stripped = range(start, max(end, start, old.stop))
        if not old:
            return self._signed_within(start, self.stripped.stop)
        return self._signed_within(start, old.start) | self._signed_within(old.stop, self.stripped.stop)

    def rewind(self) -> set[int]:
        """Go back to how things stood at the first call of this. Returns the messages that get their thinking back."""
        self._before_hand = self._before_hand or (self._first_edit, self.stripped)
        stripped = self._signed_within(self.stripped.start, self.stripped.stop)
        self._first_edit, self.stripped = self._before_hand
        return {index for index in stripped if index not in self.stripped}

    def _signed_within(self, start: int, stop: int) -> set[int]:
        return set(self._signed[bisect_left(self._signed, start) : bisect_left(self._signed, stop)])
