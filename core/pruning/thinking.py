"""Thinking whose signature binds everything before it: when edits must wait, and which thinking they outdate."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import Literal

from ctxlab.core.model import Message, Provider, Thinking
from ctxlab.core.pruning.recording import Recording

ThinkingMode = Literal["auto", "wait", "drop_block"]

FIRST_CARRYING_GPT = (5, 6)
FIRST_BINDING_GPT = (6, 2)  # OpenAI says "newer frontier models"; a third party names this one
FIRST_BINDING_CLAUDE = (5, 1)  # Anthropic's "preserved thinking" check starts with Claude Fable 5.1
WAITING = (
    "New edits wait for the tool loop to end, because its thinking is signed for the messages before it. To edit now, "
    'set prefix_mismatch_behavior="drop_block" on the request and thinking="drop_block" here.'
)
_GPT = re.compile(r"gpt-(\d)(?!\d)(?:\.(\d{1,2}))?")
_CLAUDE = re.compile(r"claude\D*?(\d)(?:[-.](\d{1,2})(?!\d))?")


def binds_prefix(provider: Provider, model: str | None, mode: ThinkingMode = "auto") -> bool:
    """Return whether an edit invalidates the later thinking.

    A Claude model that we cannot place is taken to bind: waiting costs tokens, while a wrong edit fails the request.
    OpenAI drops such reasoning in silence, so there only the models known to bind wait.
    """
    if provider not in ("anthropic", "responses") or mode != "auto":
        return provider in ("anthropic", "responses") and mode == "wait"
    if provider == "responses":
        return (_version(_GPT, model) or (0, 0)) >= FIRST_BINDING_GPT
    return (_version(_CLAUDE, model) or FIRST_BINDING_CLAUDE) >= FIRST_BINDING_CLAUDE


def carries_old_thinking(provider: Provider, model: str | None) -> bool:
    """Return whether thinking from before the newest prompt is still billed. Older models discard it themselves."""
    if provider == "responses":
        return (_version(_GPT, model) or (0, 0)) >= FIRST_CARRYING_GPT
    first = (4, 5) if "opus" in (model or "") else (4, 6)
    return provider == "anthropic" and (_version(_CLAUDE, model) or first) >= first


def may_drop_thinking(recording: Recording, index: int) -> bool:
    """Return whether the provider accepts an old reply without its thinking.

    In the running tool loop, Gemini and the reasoning models behind chat APIs need all of it, and Claude the first.
    """
    if index < recording.loop_start or recording.provider == "responses":
        return True
    since = recording.loop_start
    return recording.provider == "anthropic" and any(recording.messages[n].is_reply for n in range(since, index))


def _version(pattern: re.Pattern[str], model: str | None) -> tuple[int, int] | None:
    found = pattern.search(model or "")
    return (int(found[1]), int(found[2] or 0)) if found else None


def _has_signed_thinking(message: Message) -> bool:
    return any(type(part) is Thinking and part.signed for part in message.parts)


class ThinkingPolicy:
    """Strips the thinking that an edit invalidates.

    Args:
        recording: The history.
        binds: Whether the provider binds thinking to the messages before it.
        live: Whether later replies were made from the edited messages. Their thinking then stays, so each edit strips
            once. Otherwise all that follows the first edit goes.
        waits: Whether new edits wait for a running tool loop to end, which needs its thinking.
    """

    def __init__(self, recording: Recording, binds: bool, live: bool, waits: bool) -> None:
        self.binds = binds
        self.stripped: set[int] = set()  # the messages whose signed thinking is not sent
        self._recording, self._live, self._waits = recording, live, waits
        self._signed: list[int] = []
        self._done = 0  # how many of those come before the end of the last strip
        self._first_edit: int | None = None
        self._before_hand: tuple[int | None, int, set[int]] | None = None

    def add(self, index: int) -> None:
        if _has_signed_thinking(self._recording.messages[index]):
            self._signed.append(index)

    @property
    def matters(self) -> bool:
        """Whether there is any thinking that an edit could invalidate."""
        return self.binds and bool(self._signed)

    def needs_turn(self, reply: Message) -> bool:
        """Return whether what was sent before this next reply bears on the thinking that can be sent later."""
        return self.binds and self._waits and (bool(self._signed) or _has_signed_thinking(reply))

    @property
    def waiting(self) -> bool:
        """Whether the history ends inside a tool loop that has produced such thinking."""
        if not self.matters or not self._waits:
            return False
        rounds, last = self._recording.rounds, len(self._recording.messages) - 1
        while self._recording.messages[last].role == "system":  # Claude Code puts reminders after a tool's result
            last -= 1
        return (last in rounds.origins or last in rounds.answers) and self._signed[-1] >= self._recording.loop_start

    def strip_after(self, edited: Iterable[int]) -> set[int]:
        """Note these new edits. Returns the messages whose thinking is stripped from now on."""
        first = min(edited, default=None)
        start = len(self._signed) if first is None else bisect_left(self._signed, first)
        if not self._live and self._first_edit is not None:
            start = min(start, max(self._done, bisect_left(self._signed, self._first_edit)))
        if first is not None:
            self._first_edit = first if self._first_edit is None else min(first, self._first_edit)
        self._done = bisect_left(self._signed, self._recording.loop_start) if self.waiting else len(self._signed)
        new = set(self._signed[start : self._done]) - self.stripped
        self.stripped |= new
        return new

    def rewind(self) -> set[int]:
        """Go back to how things stood at the first call of this. Returns the messages that get their thinking back."""
        self._before_hand = self._before_hand or (self._first_edit, self._done, self.stripped.copy())
        self._first_edit, self._done, before = self._before_hand
        restored, self.stripped = self.stripped - before, before.copy()
        return restored
