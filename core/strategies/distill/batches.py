"""Decides when `distill` edits, and how far back."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Services
from ctxlab.core.strategies.distill.budget import Budget
from ctxlab.core.strategies.distill.cache import CacheWatch
from ctxlab.core.strategies.distill.cutting import Cutter
from ctxlab.core.strategies.distill.pieces import SMALL, Piece
from ctxlab.core.strategies.distill.settings import DistillSettings
from ctxlab.core.strategies.outputs import cuttable

# These were chosen by replay, on the sessions that the trees were fitted to.
PATIENCE = 1.0
TURNS_AHEAD = 5  # for which a cut is counted on to save
SURE_TURNS = 3  # for which it may be counted on without risk
SURE_SHARE = 0.5  # of the turns so far, on top of those
MAX_LOSS = 0.02  # the share of the bill that may be lost if the session ends then
LEAST_BATCH = 200  # tokens
REVIEW_AFTER = 8  # turns, and then each time that a piece's age has doubled
REVIEW_SAVES = 0.4  # the share of what is left of a piece that a review is expected to cut
USED_THE_CLOCK = (
    "distill cut when the times or usage showed a cold cache. The proxy sees pauses while it records; the adapters and "
    "wrapped clients do not, and do what distill:clock=false replays."
)


class _Due(NamedTuple):
    saving: float  # tokens
    since: int  # the turn


class Batches:
    def __init__(self, params: DistillSettings, services: Services) -> None:
        self._params = params
        lifetime = services.cache_seconds if params.cache_seconds is None else params.cache_seconds
        self._cache = CacheWatch(services.model, lifetime, params.clock)
        self._cutter = Cutter(params, self._cache, services.keep_original)
        self._budget = Budget(params, self._cutter)
        self._seen = 0
        self._fixed = 0  # the tokens that are in no message, such as those of tool definitions
        self._whole: deque[int] = deque()  # the message of each output that stays whole
        self._young: list[Piece] = []  # those that may not be cut yet
        self._due: dict[Piece, _Due] = {}
        self._reviews: dict[int, list[Piece]] = {}  # by turn

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        changed = [index for index in changed if index not in self._budget.dropped]
        for index in changed:
            self._note(history, index)
        if not self._seen:
            self._fixed = history.tokens - sum(history.sizes)
        self._seen = len(history)
        self._cache.begin_turn(history, min(changed, default=len(history)))
        end = history.unit(self._whole[0]).start if self._whole else len(history)
        self._ripen(plan, end)
        start, price = self._best_start(plan)
        edited = None if start is None else self._cut_from(start, plan)
        if edited is not None and self._cache.cold:
            plan.notes.append(USED_THE_CLOCK)
        if self._params.budget is not None and plan.exceeds(self._params.budget):
            self._cut_from(0, plan)
            self._budget.fit(plan, end, self._params.budget)
            edited = 0
        self._cache.end_turn(history, history.tokens - plan.result.tokens, edited, 0.0 if edited is None else price)

    def _note(self, history: History, index: int) -> None:
        is_new = index >= self._seen
        self._young += self._cutter.note(history, index, is_new)
        if is_new:
            self._cache.note(history, index)
            self._whole.extend([index] * len(cuttable(history, index, self._params.exclude)))
            while len(self._whole) > self._params.keep:
                self._whole.popleft()

    def _is_live(self, piece: Piece) -> bool:
        return piece in self._cutter.pieces.get(piece.index, ())

    def _ripen(self, plan: Plan, end: int) -> None:
        """Weigh the pieces that have left the newest few, and list those whose review has come."""
        turn, waiting = self._cutter.memory.turn, []
        for piece in filter(self._is_live, self._young):
            if piece.index >= end or plan.history.protected(piece.index):
                waiting.append(piece)
            elif saving := self._cutter.saving(piece, plan):
                self._due[piece] = _Due(saving, turn)
            else:
                self._plan_review(piece)
        self._young = waiting
        for review in [review for review in self._reviews if review <= turn]:
            self._due.update({piece: _Due(REVIEW_SAVES * piece.left, turn) for piece in self._reviews.pop(review)})

    def _plan_review(self, piece: Piece) -> None:
        turn = self._cutter.memory.turn
        if piece.left > SMALL:
            self._reviews.setdefault(turn + max(REVIEW_AFTER, turn - piece.turn), []).append(piece)

    def _best_start(self, plan: Plan) -> tuple[int | None, float]:
        """From which message on to cut all that is due, if any, and what that costs.

        An edit is made once carrying what it would cut has cost, or soon will, as much as writing the cache again.
        """
        params, cache, turn = self._params, self._cache, self._cutter.memory.turn
        by_start: dict[int, list[_Due]] = {}
        for piece, due in self._due.items():
            by_start.setdefault(cache.start_of_rewrite(piece.index), []).append(due)
        by_user = params.patience is not None or params.batch is not None
        patience = PATIENCE if params.patience is None else params.patience
        least = LEAST_BATCH if params.batch is None else params.batch
        spare = max(0.0, cache.saved + MAX_LOSS * cache.bill)
        best: tuple[float, int | None, float] = 0.0, None, 0.0
        saving = carried = tokens = 0.0
        later = cache.cached
        for start in sorted(by_start, reverse=True):
            for due in by_start[start]:
                saving += due.saving
                carried += due.saving * (turn - due.since + (TURNS_AHEAD if params.patience is None else 1))
            if start:
                tokens += sum(plan.result.sizes[start:later])
            else:  # all that is cached, found without a walk over the whole history in each turn
                tokens = plan.result.tokens - self._fixed - sum(plan.result.sizes[cache.cached :])
            later = min(start, later)
            price = cache.price_of_rewrite(start, tokens - saving)
            gain = cache.read * carried - patience * price
            at_risk = price - cache.read * saving * (SURE_TURNS + SURE_SHARE * turn)
            if gain > best[0] and saving >= least and (by_user or at_risk <= spare):
                best = gain, start, price
        return best[1:]

    def _cut_from(self, start: int, plan: Plan) -> int | None:
        pieces = [piece for piece in self._due if piece.index >= start]
        for piece in pieces:
            del self._due[piece]
        pieces = list(filter(self._is_live, pieces))
        edited = self._cutter.cut(pieces, plan)
        for piece in pieces:
            self._plan_review(piece)
        return edited
