from __future__ import annotations

from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Strategy


class NoPruning(Strategy):
    """Send everything, exactly as recorded."""

    name = "none"
    repairs = False

    def plan(self, history: History, plan: Plan) -> None:
        """The plan stays empty."""
