"""`distill`: what can be cut (`pieces`), what stays (`scoring`), how it reads (`excerpt`) and when (`planner`)."""

from __future__ import annotations

from ctxlab.core.pruning.strategy import Planner, Services
from ctxlab.core.strategies.distill.settings import DistillSettings


class Distill(DistillSettings):
    """For agents. At a checkpoint that pays for itself, cut old tool rounds to what is likely to be needed."""

    name = "distill"
    stateless = False

    def planner(self, services: Services) -> Planner:
        from ctxlab.core.strategies.distill.planner import DistillPlanner  # `import ctxlab` does without its NumPy

        return DistillPlanner(self, services)
