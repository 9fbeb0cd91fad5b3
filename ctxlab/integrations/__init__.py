"""Pruning for agent frameworks, one module each. Each needs the extra of its name."""

from __future__ import annotations

from typing import Any

from ctxlab.core.pruning.audit import Audit
from ctxlab.live.pruning import LivePruner
from ctxlab.pruner import Pruner


class Adapter:
    """`spec` and the keywords are `Pruner`'s. One adapter serves any number of conversations at once.

    Only the request is pruned, and the agent's own history stays whole. A fault of ours is logged and sends it whole.
    """

    def __init__(self, spec: str = "distill", **options: Any) -> None:
        super().__init__()
        pruner = Pruner(spec, **options)
        pruner([])  # a strategy that cannot run is the app's mistake, and is raised at once
        self._pruner = LivePruner(pruner)
        self.last_audit: Audit | None = None
