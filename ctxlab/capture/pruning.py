"""Applies a strategy to each request, with a pruner for each conversation."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import TYPE_CHECKING

from ctxlab.capture.conversations import Conversations
from ctxlab.capture.dialects.base import Arguments, Dialect
from ctxlab.capture.failures import log
from ctxlab.core.formats.wire.held import HELD_BY_SERVER
from ctxlab.storage.journal import Call

if TYPE_CHECKING:
    from ctxlab.core.pruning.audit import Audit
    from ctxlab.pruner import Pruner

MAX_PRUNERS = 64  # each holds its conversation's history; one that was forgotten is rebuilt from the next request


class Pruning:
    def __init__(self, prune: str | Pruner, max_pruners: int = MAX_PRUNERS) -> None:
        from ctxlab.pruner import Pruner  # apps that do not prune are spared the strategies' imports

        self.last_audit: Audit | None = None
        self.pruners: Conversations[Pruner] = Conversations(max_pruners)
        self._pruner = prune if isinstance(prune, Pruner) else Pruner(prune)
        self._told_of_held = False

    def __call__(self, dialect: Dialect, arguments: Arguments, call: Call) -> tuple[Arguments, Audit | None]:
        """The arguments to send, and the audit. There is none for a request that must go whole."""
        self.last_audit = None
        if call.after:
            if not self._told_of_held:
                self._told_of_held = True
                log.warning("Context Lab is not pruning. %s", HELD_BY_SERVER)
            return arguments, None
        key, messages, system, tools = dialect.prompt(arguments)
        scope = call.provider, call.model  # the rules for thinking blocks depend on the model
        with self.pruners.continued_by(call.request, scope, partial(copy, self._pruner)) as pruner:
            result = pruner(messages, system=system, tools=tools, provider=dialect.provider, model=call.model)
        self.last_audit = result.audit
        return arguments | {key: result.messages} if result.audit.edits else arguments, result.audit
