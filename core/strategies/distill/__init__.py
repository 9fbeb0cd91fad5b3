"""`distill`: what can be cut (`pieces`), what stays (`worth`), when (`batches`) and how it reads (`excerpt`)."""

from __future__ import annotations

from ctxlab.core.pruning.strategy import Planner, Services
from ctxlab.core.strategies.distill.settings import DistillSettings


class Distill(DistillSettings):
    """Cut old tool output down to the lines and names that are worth carrying, when the edit pays for itself."""

    name = "distill"
    stateless = False

    def planner(self, services: Services) -> Planner:
        from ctxlab.core.strategies.distill.batches import Batches  # it loads NumPy, which other strategies do without

        return Batches(self, services)
