"""Decides when `distill` makes a checkpoint, and how far back it reaches.

An edit invalidates the prompt cache from that message on. So a checkpoint is made once carrying what it would cut has
cost as much as that rewrite, or soon will. Amounts are in estimated tokens at the plain input price.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxlab.core.billing.prompt_cache import PromptCache
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Services
from ctxlab.core.pruning.thinking import carries_old_thinking
from ctxlab.core.strategies.distill.cutting import Cutter, DraftCut, Round
from ctxlab.core.strategies.distill.fitting import evict, fit
from ctxlab.core.strategies.distill.pieces import SMALL
from ctxlab.core.strategies.distill.settings import DistillSettings

# These were chosen by replay, on the sessions that the trees were fitted to.
PATIENCE = 1.0
TURNS_AHEAD = 5  # for which a cut is counted on to save
SURE_TURNS = 3  # for which it may be counted on without risk
SURE_SHARE = 0.5  # of the turns after the first few, on top of those
FIRST_TURNS = 20
MOST_SURE_TURNS = 20  # a session that is long already is as likely to be compacted or ended
MAX_LOSS = 0.02  # the share of the bill that may be lost if the session ends then
LEAST_SAVING = 0.02  # the share of the context that a checkpoint must cut
FIRST_CUT_SAVES = 0.8  # the share of a piece that its first cut is expected to save, until that is drafted
REVIEW_SAVES = 0.4  # the same for a later cut
REVIEW_AFTER = 8  # turns, and then each time that a round's age has doubled
MISSES_IN_A_ROW = 4  # after so many, the app is taken not to cache
UNMARKED_OPENING = 0.7  # the share of Claude Code's opening prompt that an edit to the first message loses too
USED_THE_CLOCK = (
    "distill cut when the times or usage showed a cold cache. The proxy sees pauses while it records; the adapters and "
    "wrapped clients do not, and do what distill:clock=false replays."
)


class _Due(NamedTuple):
    """What cutting a round's pieces is expected to save."""

    saving: float
    since: int  # the turn from which it does
    review: float = math.inf  # the turn from which the pieces, being older, are expected to lose more
    more: float = 0.0


class DistillPlanner:
    def __init__(self, params: DistillSettings, services: Services) -> None:
        self._params, self._binds = params, services.binds_thinking
        lifetime = services.cache_seconds if params.cache_seconds is None else params.cache_seconds
        self._cache = PromptCache(services.model, lifetime)
        self._cutter = Cutter(params, services, self._cache)
        self._due: dict[Round, _Due] = {}
        self._seen = self._misses = 0
        self._now: float | None = None
        self._unpruned = self._last_unpruned = 0  # the tokens of this request, and of the last, without pruning
        self._bill = 0.0  # so far, without pruning
        self._saved = 0.0  # so far, less what the checkpoints cost

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        for index in changed:
            if index >= self._seen:
                self._add(history, plan, index)
            elif round_ := self._cutter.reread(plan, index):
                self._cache.invalidate(index)
                self._expect(round_)
                self._due = dict(sorted(self._due.items(), key=lambda item: item[0].start))
        self._unpruned = history.tokens
        end = self._cutter.work_in_hand(history)
        drafts, price = self._draft_checkpoint(plan, end)
        self._saved -= price
        self._apply(drafts, plan)
        if drafts and self._is_cold():
            plan.notes.append(USED_THE_CLOCK)
        if (budget := self._params.budget) is not None and plan.exceeds(budget):
            target = int(budget * (1 - self._params.headroom))
            fit(self._cutter, plan, end, target, least_harder=1)
            evict(self._cutter, plan, end, target, budget)
            self._due = {round_: due for round_, due in self._due.items() if round_.start in self._cutter.rounds}
            self._expect_reviews([round_ for round_ in self._due if round_.start < end])
        for index in sorted(plan.moved):
            sent = plan.result.messages[index]
            if sent is not history.messages[index]:
                self._cache.invalidate(index)
            self._cache.put(index, [sent] if sent else [])

    def _add(self, history: History, plan: Plan, index: int) -> None:
        """Take in a new message. A reply ends a request, whether or not this planner was asked about that one."""
        message = history.recording.messages[index]
        if message.is_reply:
            self._account(history.tokens - plan.result.tokens)
            if message.usage and message.usage.prompt:
                self._misses = 0 if message.usage.cache_read else self._misses + 1
        self._cache.observe(message)
        self._cache.put(index, [message])
        self._now = message.time if self._params.clock else None
        self._unpruned += history.sizes[index]
        self._seen = index + 1
        self._expect(self._cutter.add(history, index))

    def _account(self, cut: int) -> None:
        read, write = self._cache.relative_prices
        rate = write if self._is_cold() or not self._last_unpruned else read
        self._bill += rate * (self._cutter.opening + self._last_unpruned) + write * (
            self._unpruned - self._last_unpruned
        )
        self._saved += rate * cut
        self._last_unpruned = self._unpruned
        self._cache.store(self._unpruned - cut, self._now)

    def _is_cold(self) -> bool:
        return self._params.clock and (self._cache.is_cold(self._now) or self._misses >= MISSES_IN_A_ROW)

    def _expect(self, round_: Round) -> None:
        if round_.pieces or round_.thinking:
            self._due[round_] = _Due(FIRST_CUT_SAVES * round_.left, round_.turn + self._params.keep)

    def _drafted(self, round_: Round, saving: int, since: int) -> _Due:
        turn = self._cutter.activity.turn
        left = sum([piece.left for piece in round_.pieces if piece.left > SMALL]) - saving
        return _Due(saving, since, turn + max(REVIEW_AFTER, turn - round_.turn), REVIEW_SAVES * max(0, left))

    def _draft_checkpoint(self, plan: Plan, end: int) -> tuple[list[DraftCut], float]:
        """Return a checkpoint that pays, if there is one, and its price. Estimates suggest it, and drafts decide."""
        turn, drafts = self._cutter.activity.turn, dict[Round, DraftCut]()
        self._cutter.cold = self._is_cold()
        while True:
            rounds, price = self._best(plan, end)
            missing = [round_ for round_ in rounds if round_ not in drafts]
            if not missing:
                return [drafts[round_] for round_ in rounds], price
            for round_ in missing:
                drafts[round_] = draft = self._cutter.draft(round_, plan)
                saving = draft.saving - draft.drops_thinking * round_.thinking
                self._due[round_] = self._drafted(round_, saving, min(turn, self._due[round_].since))

    def _best(self, plan: Plan, end: int) -> tuple[list[Round], float]:
        params, history, turn = self._params, plan.history, self._cutter.activity.turn
        read, write = self._cache.relative_prices
        by_user = params.patience is not None or params.batch is not None
        patience, ahead = (PATIENCE, TURNS_AHEAD) if params.patience is None else (params.patience, 1)
        least = params.batch if params.batch is not None else 1 if by_user else LEAST_SAVING * plan.result.tokens
        spare = max(0.0, self._saved + MAX_LOSS * self._bill)
        sure_turns = min(MOST_SURE_TURNS, SURE_TURNS + SURE_SHARE * max(0, turn - FIRST_TURNS))
        cached = 0 if self._is_cold() else self._cache.rewrite_from(len(history), self._now)
        keeps_thinking = self._binds or carries_old_thinking(history.provider, self._cache.model)
        rounds: list[Round] = []
        best, length, best_price = 0.0, 0, 0.0
        saving = carried = rewritten = 0.0
        later, first = cached, history.recording.first or 0
        for round_, due in reversed(self._due.items()):
            billed = keeps_thinking or round_.start >= history.recording.loop_start
            thinking = self._cutter.droppable_thinking(round_, history) if round_.thinking and billed else 0
            more = due.more if due.review <= turn else 0
            if round_.start >= end or not (due.saving > 0 or more or thinking) or history.protected(round_.start):
                continue
            rounds.append(round_)
            saving += due.saving + more + thinking
            carried += due.saving * (max(0, turn - due.since) + ahead) + thinking * (turn - round_.turn + ahead)
            carried += more and more * (turn - due.review + ahead)
            if later:
                start = min(later, self._cache.rewrite_from(round_.start, self._now))
                rewritten += sum(plan.result.sizes[max(start, first) : later])
                if start == 0 and self._cache.rule.look_back is not None:
                    rewritten += UNMARKED_OPENING * (self._cutter.opening + history.tokens - sum(history.sizes[first:]))
                later = start
            price = (write - read) * max(0.0, rewritten - saving)
            gain = read * carried - patience * price
            if gain > best and saving >= least and (by_user or price - read * saving * sure_turns <= spare):
                best, length, best_price = gain, len(rounds), price
        return rounds[:length], best_price

    def _apply(self, drafts: Sequence[DraftCut], plan: Plan) -> None:
        for draft in drafts:
            self._cutter.apply(draft, plan)
        self._expect_reviews([draft.round for draft in drafts])

    def _expect_reviews(self, rounds: Iterable[Round]) -> None:
        for round_ in rounds:
            self._due[round_] = due = self._drafted(round_, 0, self._cutter.activity.turn)
            if not due.more and not round_.thinking:
                del self._due[round_]
