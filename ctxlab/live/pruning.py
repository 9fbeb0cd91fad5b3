"""Applies a strategy to each request, with a pruner for each conversation."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxlab.core.providers.server_side_history import HELD_BY_SERVER, held_history
from ctxlab.core.text.json_values import as_name
from ctxlab.live.conversations import Conversations, prefix_hashes
from ctxlab.live.dialects.base import Arguments, Dialect
from ctxlab.live.exempt import asks_for_summary, drops_blocks
from ctxlab.live.failures import log
from ctxlab.live.pauses import Clock, Pauses
from ctxlab.live.refusals import Refusals

if TYPE_CHECKING:
    from ctxlab.core.pruning.audit import Audit
    from ctxlab.pruner import Pruner

MAX_PRUNERS = 128  # each holds its conversation's history; one that was forgotten is rebuilt from the next request


@dataclass
class Conversation:
    pruner: Pruner
    stopped: bool = False  # its provider refused a pruned request
    clock: Clock = field(default_factory=Clock)


class Outcome(NamedTuple):
    arguments: Arguments  # to send; the very ones given if nothing was edited
    audit: Audit | None = None  # None for a request that must go whole
    conversation: Conversation | None = None


class Pruning:
    def __init__(
        self,
        prune: str | Pruner,
        max_pruners: int = MAX_PRUNERS,
        refusals: Refusals | None = None,
        pauses: Pauses | None = None,
    ) -> None:
        from ctxlab.pruner import Pruner  # apps that do not prune are spared the strategies' imports

        self.last_audit: Audit | None = None
        self.pruners: Conversations[Conversation] = Conversations(max_pruners)
        self._pruner = prune if isinstance(prune, Pruner) else Pruner(prune)
        self._refusals = refusals or Refusals()
        self._pauses = pauses
        self._told_of_held = False

    @contextmanager
    def conversation(self, messages: Sequence[Any], scope: Hashable, drops: bool = False) -> Iterator[Conversation]:
        """Lends the conversation that these messages continue."""
        from ctxlab.pruner import copy_for

        def new(earlier: list[str]) -> Conversation:
            clock = self._pauses.clock_of(earlier) if self._pauses else Clock()
            return Conversation(copy_for(self._pruner, drops), self._refusals.any_of(earlier), clock)

        with self.pruners.continued_by(messages, (scope, drops), new) as lent:
            yield lent

    def __call__(self, dialect: Dialect, arguments: Arguments) -> Outcome:
        self.last_audit = None
        if held_history(arguments):
            if not self._told_of_held:
                self._told_of_held = True
                log.warning("Context Lab is not pruning. %s", HELD_BY_SERVER)
            return Outcome(arguments)
        key, messages, system, tools = dialect.prompt(arguments)
        if asks_for_summary(arguments, messages):
            return Outcome(arguments)
        model = as_name(arguments.get("model"))  # the rules for thinking blocks depend on it
        with self.conversation(messages, (dialect.provider, model), drops_blocks(arguments)) as conversation:
            if conversation.stopped:
                return Outcome(arguments)
            times = self._pauses.times(conversation.clock, messages) if self._pauses else ()
            result = conversation.pruner(
                messages, system=system, tools=tools, provider=dialect.provider, model=model, times=times
            )
        self.last_audit = result.audit
        edited = any(edit.action != "keep" for edit in result.audit.edits)
        return Outcome(arguments | {key: result.messages} if edited else arguments, result.audit, conversation)

    def stop(self, conversation: Conversation, messages: Sequence[Any]) -> None:
        """Send whole every later request that starts with these messages."""
        conversation.stopped = True
        self.last_audit = None
        self._refusals.add(next(prefix_hashes(messages)))
