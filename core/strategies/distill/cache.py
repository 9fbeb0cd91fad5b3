"""What the provider's cache holds of the last request, and so what an edit would cost.

Amounts are in estimated tokens at the plain input price.
"""

from __future__ import annotations

from typing import NamedTuple

from ctxlab.core.billing.caching import FIVE_MINUTES, HOUR, LOOK_BACK_BLOCKS
from ctxlab.core.billing.prices import listed
from ctxlab.core.billing.sizes import USUAL_SCALE
from ctxlab.core.pruning.plan import History

USUAL_READ, USUAL_WRITE, USUAL_HOUR_WRITE = 0.1, 1.25, 2.0  # for a model that is unnamed or has no listed price
MISSES_IN_A_ROW = 4  # after so many, the app is taken not to cache
UNMARKED_OPENING = 0.5  # the share of Claude Code's opening prompt that an edit to the first message loses too


class _Mark(NamedTuple):
    """The end of an earlier request."""

    messages: int
    blocks: int


class CacheWatch:
    def __init__(self, model: str | None, lifetime: int | None, clock: bool) -> None:
        self.read, self.write = USUAL_READ, USUAL_WRITE
        self.opening = 0.0  # the system prompt and tools that the messages omit, where usage shows them
        self.cached = 0  # how many messages the next request can read, if nothing is edited
        self.cold = False  # as the recorded times or usage show
        self.bill = 0.0  # so far, without pruning
        self.saved = 0.0  # so far, less what the edits cost
        self._named, self._model = model, model
        self._clock, self._lifetime_given = clock, lifetime is not None
        self._lifetime = HOUR if lifetime is None else lifetime  # until usage shows it to be shorter
        self._hour = self._lifetime_given and self._lifetime >= HOUR  # whether writes have the dearer price
        self._needs_marks = False
        self._marks: list[_Mark] = []
        self._blocks = self._misses = self._unpruned = 0
        self._replied: float | None = None
        self._now: float | None = None

    def note(self, history: History, index: int) -> None:
        message = history.recording.messages[index]
        self._blocks += len(message.parts)
        self._now = message.time
        if not message.is_reply:
            return
        self._replied, self._model = message.time, self._named or message.model or self._model
        if (usage := message.usage) and usage.prompt:
            self.opening = self.opening or max(1.0, usage.prompt / USUAL_SCALE - sum(history.sizes[:index]))
            self._misses = 0 if usage.cache_read else self._misses + 1
            if usage.cache_write and not self._lifetime_given:
                self._hour = 2 * usage.cache_write_1h > usage.cache_write
                self._lifetime = HOUR if self._hour else FIVE_MINUTES

    def begin_turn(self, history: History, first_changed: int) -> None:
        """`first_changed` is the first message that is new, or that an earlier strategy has changed."""
        tariff = listed(self._model) if self._model else None
        # An unnamed model is held to the stricter rule, as it is in a replay.
        self._needs_marks = tariff.needs_marks if tariff else not self._model or history.provider == "anthropic"
        self.read, self.write = USUAL_READ, USUAL_HOUR_WRITE if self._hour else USUAL_WRITE
        if tariff and (price := tariff.at(0)).input:
            self.read = price.cache_read / price.input
            self.write = (price.hour_write if self._hour else price.cache_write) / price.input
        expired = self._now is not None and self._replied is not None and self._now - self._replied > self._lifetime
        self.cold = self._clock and (expired or self._misses >= MISSES_IN_A_ROW)
        self._forget_from(0 if self.cold else first_changed)
        self._marks = [mark for mark in self._marks if self._blocks - mark.blocks < LOOK_BACK_BLOCKS]
        self.cached = self.start_of_rewrite(self.cached)

    def start_of_rewrite(self, index: int) -> int:
        """The first message that is written again if this one is edited."""
        if not self._needs_marks:
            return index
        return next((mark.messages for mark in reversed(self._marks) if mark.messages <= index), 0)

    def price_of_rewrite(self, start: int, tokens: float) -> float:
        """Of writing, not reading, so many cached tokens from that message on."""
        lost_opening = UNMARKED_OPENING * self.opening if self._needs_marks and start == 0 < self.cached else 0.0
        return (self.write - self.read) * (max(0.0, tokens) + lost_opening)

    def end_turn(self, history: History, cut_tokens: int, first_edited: int | None, paid: float) -> None:
        """`cut_tokens` is what is missing from this request in all, and `paid` what this turn's edit cost."""
        rate = self.read if self.cached else self.write
        self.bill += rate * (self.opening + self._unpruned) + self.write * max(0, history.tokens - self._unpruned)
        self.saved += rate * cut_tokens - paid
        if first_edited is not None:
            self._forget_from(first_edited)
        self._marks.append(_Mark(len(history), self._blocks))
        self.cached, self._unpruned = len(history), history.tokens

    def _forget_from(self, index: int) -> None:
        self.cached = min(self.cached, index)
        self._marks = [mark for mark in self._marks if mark.messages <= index]
