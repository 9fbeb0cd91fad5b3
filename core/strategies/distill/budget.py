"""Brings the context within a budget: by cutting output ever harder, and only then by dropping messages."""

from __future__ import annotations

from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.strategies.distill.cutting import Cutter
from ctxlab.core.strategies.distill.settings import DistillSettings
from ctxlab.core.strategies.outputs import from_excluded

HARDER = (4, 32)  # times the usual price of carrying


class Budget:
    def __init__(self, params: DistillSettings, cutter: Cutter) -> None:
        self.dropped: set[int] = set()
        self._params, self._cutter = params, cutter
        self._cut = dict.fromkeys(HARDER, 0)  # how far each has come
        self._evicted = {False: 0, True: 0}  # how far other messages have been dropped, and typed ones

    def fit(self, plan: Plan, end: int, budget: int) -> None:
        """`end` is where the outputs that stay whole begin."""
        history, target = plan.history, int(budget * (1 - self._params.headroom))
        for limit in (end, history.recording.rounds.newest_whole or end):
            for harder in HARDER:
                while self._cut[harder] < limit and plan.exceeds(target):
                    self._cutter.cut(self._cutter.pieces.get(self._cut[harder], ()), plan, harder)
                    self._cut[harder] += 1
        for typed, limit in ((False, target), (True, budget)):
            # The newest output goes only if the budget itself demands it, not just for headroom.
            while (start := self._evicted[typed]) < len(history) and plan.exceeds(limit if start < end else budget):
                self._evicted[typed] = history.unit(start).stop
                goes_last = history.holds_answer(start) or self._has_excluded(history, start)
                for index in range(start, self._evicted[typed]):
                    recorded = history.recording.messages[index]
                    if recorded.role != "system" and (typed or not (recorded.typed or goes_last)):
                        plan.drop(index, f"the oldest left, and over the budget of {budget:,} tokens")
                        self.dropped.add(index)
                        self._cutter.forget(index)

    def _has_excluded(self, history: History, start: int) -> bool:
        return any(
            from_excluded(history, index, result, self._params.exclude)
            for index in history.unit(start)
            for result in history.recording.messages[index].results
        )
