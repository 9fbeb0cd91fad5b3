"""Runs a chain of strategies, then repair, over a history that grows.

The context is a fold over the history: strategies are stepped before each reply and at the end. Its state therefore
depends on the messages alone, never on when it was asked, which is why a reused `Pruner` agrees with a new one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ctxlab.core.model import Message, Provider
from ctxlab.core.providers.base import HELD_BY_SERVER
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.pruning.chain import Chain
from ctxlab.core.pruning.plan import Charge, History
from ctxlab.core.pruning.protection import Protection
from ctxlab.core.pruning.recording import Recording
from ctxlab.core.pruning.repair import Repair
from ctxlab.core.pruning.request import Request
from ctxlab.core.pruning.strategy import Services, Strategy, format_spec
from ctxlab.core.pruning.thinking import WAITING, ThinkingPolicy
from ctxlab.core.text.wording import first_few

KINDS_NAMED = 12


class Context:
    """Keeps `request`, which is what would be sent before the next reply, up to date.

    A context is `live` if each of its earlier turns was sent as pruned here, so that the replies' thinking is signed
    for the pruned messages. That of a recorded session is not.
    """

    def __init__(
        self,
        strategies: Sequence[Strategy],
        provider: Provider,
        *,
        services: Services | None = None,
        pins: Collection[str] = (),
        fixed_tokens: int = 0,
        binds_prefix: bool = False,
        index_offset: int = 0,
        held_by_server: bool = False,
        live: bool = True,
    ) -> None:
        self._spec = format_spec(strategies)
        self._held_by_server = held_by_server
        self._strategies = strategies = () if held_by_server else strategies
        self._recording = recording = Recording(provider)
        self.request = Request(recording, fixed_tokens, index_offset)
        self._protection = Protection(recording, pins)
        once = any(strategy.once for strategy in strategies)
        self._thinking = ThinkingPolicy(recording, binds_prefix and self._repairs, live and not once, waits=not once)
        services = replace(services or Services(), binds_thinking=binds_prefix)
        self._chain = Chain(strategies, services, History(recording, self._protection, fixed_tokens))
        self._repair = Repair(self._chain, self._thinking, self.request, self._repairs)
        self._binds_prefix = binds_prefix

    @property
    def _repairs(self) -> bool:
        return any(strategy.repairs for strategy in self._strategies)

    def advance(self, messages: Iterable[Message]) -> list[int]:
        """Take in more messages and plan the next turn. Returns the slots whose content or edits changed."""
        # A stateless chain gives the same plan whether or not it saw the turns on the way.
        stateless = all(strategy.stateless for strategy in self._strategies)
        changed: set[int] = set()
        pending: set[int] = set()
        touched: set[int] = set()
        for message in messages:
            bound = self._thinking.needs_turn(message)
            if message.is_reply and pending and (bound or not stateless):
                touched |= self._plan(pending)
                pending = set()
                if bound:  # otherwise repair depends on the last plan alone, and is done once
                    changed.update(self._repair.update(touched))
                    touched = set()
            index = self._recording.add(message)
            self._protection.add(index)
            self._thinking.add(index)
            self.request.add_slot()
            pending.add(index)
            pending.update([link.call for link in self._recording.rounds.origins.get(index, ())])
        changed.update(self._repair.update(touched | self._plan(pending)))
        return sorted(changed)

    def resume(self, history: Sequence[Message], pins: frozenset[str]) -> list[int] | None:
        """`advance` to this history, which starts with the messages so far. None if a new context would differ."""
        added = history[len(self._recording.messages) :]
        if added and not added[0].is_reply:  # the strategies were stepped here, which they are only before a reply
            return None
        if not (pins ^ self._protection.pins) <= {message.id for message in added}:
            return None
        self._protection.pins = pins
        return self.advance(added) if added else []

    def _plan(self, pending: set[int]) -> set[int]:
        waiting = self._thinking.waiting
        if self._repair.enabled and not waiting:
            pending |= self._chain.edited(self._protection.renew())
        return self._chain.step(pending, run_planners=not waiting)

    @property
    def waiting(self) -> bool:
        """Whether new edits are held back by an unfinished tool loop."""
        return self._thinking.waiting

    @property
    def notes(self) -> list[str]:
        notes = self._chain.notes
        if self.waiting:
            notes.append(WAITING)
        if self._held_by_server:
            notes.append(HELD_BY_SERVER)
        if self._strategies and (unknown := self._protection.unknown):
            kinds = ", ".join(first_few([kind[:40] for kind in unknown], KINDS_NAMED))
            notes.append(f"Messages with these blocks are sent as they came, since they are not interpreted: {kinds}.")
        budgets = [strategy.token_budget for strategy in self._strategies if strategy.token_budget]
        if budgets and self.request.tokens > min(budgets):
            notes.append(self._over_budget(min(budgets)))
        return notes

    @property
    def originals(self) -> dict[Path, str]:
        """The files that the notes in the request name, with their texts. Whoever sends it must keep them."""
        return self._chain.originals

    def take_charges(self) -> list[Charge]:
        return self._chain.take_charges()

    def audit(self) -> Audit:
        request = self.request
        return Audit(
            spec=self._spec,
            edits=request.all_edits,
            messages_before=len(request.slots) - request.index_offset,
            messages_after=request.count - sum(map(len, request.slots[: request.index_offset])),
            tokens_before=request.unpruned_tokens,
            tokens_after=request.tokens,
            notes=tuple(self.notes),
        )

    def _over_budget(self, budget: int) -> str:
        request = self.request
        if self.waiting:
            cause = "edits are waiting for the tool loop to end"
        else:
            protected = sum(request.sizes[index] for index in request.live_indices() if self._protection.reason(index))
            cause = (
                f"protected messages (system text, pins, rules, blocks that are not interpreted, the newest typed "
                f"message and tool round) take {protected:,}, "
                f"tool definitions {request.fixed_tokens:,}, and placeholders and added text "
                f"{request.tokens - protected - request.fixed_tokens:,}"
            )
        return f"The budget of {budget:,} tokens could not be met: {request.tokens:,} are sent, because {cause}."
