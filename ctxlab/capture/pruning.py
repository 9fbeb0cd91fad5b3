"""Applies a strategy to each request, with a pruner for each conversation."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import TYPE_CHECKING

from ctxlab.capture.conversations import Conversations
from ctxlab.capture.dialects.base import Arguments, Dialect
from ctxlab.storage.journal import Call

if TYPE_CHECKING:
    from ctxlab.core.pruning.audit import Audit
    from ctxlab.pruner import Pruner

MAX_PRUNERS = 64  # each holds its conversation's history; one that was forgotten is rebuilt from the next request


class Pruning:
    def __init__(self, prune: str | Pruner, max_pruners: int = MAX_PRUNERS) -> None:
        self.last_audit: Audit | None = None
        self.pruners: Conversations[Pruner] = Conversations(max_pruners)
        self._prune = prune
        self._new_pruner(None)  # a wrong spec is the app's mistake, and is raised at once

    def _new_pruner(self, model: str | None) -> Pruner:
        from ctxlab.pruner import Pruner  # apps that do not prune are spared the strategies' imports

        return copy(self._prune) if isinstance(self._prune, Pruner) else Pruner(self._prune, model=model)

    def __call__(self, dialect: Dialect, arguments: Arguments, call: Call) -> tuple[Arguments, Audit]:
        self.last_audit = None
        scope = call.provider, call.model  # the rules for thinking blocks depend on the model
        with self.pruners.continued_by(call.request, scope, partial(self._new_pruner, call.model)) as pruner:
            pruned, audit = dialect.prune(pruner, arguments)
        self.last_audit = audit
        return pruned, audit
