"""What the provider's cache holds of the last request, and so what an edit would cost.

Amounts are in estimated tokens at the plain input price.
"""

from __future__ import annotations

from ctxlab.core.billing.prompt_cache import PromptCache
from ctxlab.core.billing.sizes import USUAL_SCALE
from ctxlab.core.pruning.plan import History

MISSES_IN_A_ROW = 4  # after so many, the app is taken not to cache
UNMARKED_OPENING = 0.5  # the share of Claude Code's opening prompt that an edit to the first message loses too


class CacheWatch:
    def __init__(self, model: str | None, lifetime: int | None, clock: bool) -> None:
        self._cache = PromptCache(model, lifetime)
        self.read, self.write = self._cache.read, self._cache.write
        self.opening = 0.0  # the system prompt and tools that the messages omit, where usage shows them
        self.cached = 0  # how many messages the next request can read, if nothing is edited
        self.cold = False  # as the recorded times or usage show
        self.bill = 0.0  # so far, without pruning
        self.saved = 0.0  # so far, less what the edits cost
        self._clock = clock
        self._misses = self._unpruned = 0
        self._now: float | None = None

    def note(self, history: History, index: int) -> None:
        message = history.recording.messages[index]
        self._cache.observe(message)
        self._cache.put(index, [message])
        self._now = message.time
        if message.is_reply and (usage := message.usage) and usage.prompt:
            self.opening = self.opening or max(1.0, usage.prompt / USUAL_SCALE - sum(history.sizes[:index]))
            self._misses = 0 if usage.cache_read else self._misses + 1

    def begin_turn(self, history: History, first_changed: int) -> None:
        """`first_changed` is the first message that is new, or that an earlier strategy has changed."""
        self.read, self.write = self._cache.read, self._cache.write
        self.cold = self._clock and (self._cache.is_cold(self._now) or self._misses >= MISSES_IN_A_ROW)
        self._cache.invalidate(0 if self.cold else first_changed)
        self.cached = self.start_of_rewrite(0 if self.cold else min(self.cached, first_changed))

    def start_of_rewrite(self, index: int) -> int:
        """The first message that is written again if this one is edited."""
        return index if self._cache.rule.look_back is None else self._cache.rewrite_from(index)

    def price_of_rewrite(self, start: int, tokens: float) -> float:
        """Of writing, not reading, so many cached tokens from that message on."""
        loses_opening = self._cache.rule.look_back is not None and start == 0 < self.cached
        lost_opening = UNMARKED_OPENING * self.opening if loses_opening else 0.0
        return (self.write - self.read) * (max(0.0, tokens) + lost_opening)

    def end_turn(self, history: History, cut_tokens: int, first_edited: int | None, paid: float) -> None:
        """`cut_tokens` is what is missing from this request in all, and `paid` what this turn's edit cost."""
        rate = self.read if self.cached else self.write
        self.bill += rate * (self.opening + self._unpruned) + self.write * max(0, history.tokens - self._unpruned)
        self.saved += rate * cut_tokens - paid
        if first_edited is not None:
            self._cache.invalidate(first_edited)
        self._cache.store(history.tokens - cut_tokens)
        self.cached, self._unpruned = len(history), history.tokens
