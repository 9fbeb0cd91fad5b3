"""Applies a strategy to each request."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from ctxlab.core.formats.values import as_name
from ctxlab.detector.dialects.base import Arguments, Dialect

if TYPE_CHECKING:
    from ctxlab.core.pruning.audit import Audit
    from ctxlab.pruner import Pruner


class Pruning:
    def __init__(self, prune: str | Pruner) -> None:
        self.last_audit: Audit | None = None
        self._prune = prune
        self._pruners: dict[str | None, Pruner] = {}
        self._lock = threading.Lock()
        self._pruner(None)  # a wrong spec is the app's mistake, and is raised at once

    def _pruner(self, model: str | None) -> Pruner:
        """One for each model, since the rules for its thinking blocks depend on it."""
        from ctxlab.pruner import Pruner  # apps that do not prune are spared the strategies' imports

        if model not in self._pruners:
            self._pruners[model] = self._prune if isinstance(self._prune, Pruner) else Pruner(self._prune, model=model)
        return self._pruners[model]

    def __call__(self, dialect: Dialect, arguments: Arguments) -> tuple[Arguments, Audit]:
        with self._lock:
            self.last_audit = None
            pruned, audit = dialect.prune(self._pruner(as_name(arguments.get("model"))), arguments)
            self.last_audit = audit
        return pruned, audit
