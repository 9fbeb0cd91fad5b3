from __future__ import annotations

from collections.abc import Sequence

from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param


class Window(Strategy):
    """Drop the oldest messages, whole tool rounds at a time, to stay within a budget."""

    name = "window"
    stateless = False

    budget: int = param(32_000, "The most tokens to send.", ge=1, tune=(8_000, 16_000, 32_000, 64_000))
    step: int = param(
        0,
        "Tokens to cut beyond the budget, so that the next turns need no cut and hit the cache.",
        ge=0,
        tune=(0, 4_000, 16_000),
    )

    def planner(self, services: Services) -> Planner:
        return _Slide(self)


class _Slide:
    def __init__(self, params: Window) -> None:
        self._params = params
        self._start = 0

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        budget = self._params.budget
        if not plan.exceeds(budget):
            return
        while self._start < len(history) and plan.exceeds(budget - self._params.step):
            unit = range(self._start, history.unit(self._start).stop)
            for index in unit:
                if history.recording.messages[index].role != "system":
                    plan.drop(index, f"older than the window of {budget:,} tokens")
            self._start = unit.stop
