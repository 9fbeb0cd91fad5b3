"""Turns what the chain planned into a request that its provider accepts, slot by slot, so a turn costs what changed."""

from __future__ import annotations

from ctxlab.core.model import Thinking
from ctxlab.core.pruning.chain import Chain
from ctxlab.core.pruning.request import Request
from ctxlab.core.pruning.rules import rules_of
from ctxlab.core.pruning.rules.rule import Rewrite
from ctxlab.core.pruning.thinking import ThinkingPolicy


class Repair:
    def __init__(self, chain: Chain, thinking: ThinkingPolicy, request: Request, enabled: bool) -> None:
        self.enabled = enabled  # if not, the plan is sent as it is
        self._chain = chain
        self._thinking = thinking
        self._request = request
        self._known = 0  # the slots that had been built before this update
        self._rules = rules_of(request.recording.provider)

    def update(self, touched: set[int]) -> list[int]:
        """Rebuild these slots and their tool rounds. Returns, in order, the slots that changed."""
        rounds = self._request.recording.rounds
        touched.update([link.call for index in touched for link in rounds.origins.get(index, ())])
        touched.update([link.result for index in touched for link in rounds.answers.get(index, ())])
        request = self._request
        sent = request.slots.copy() if self._thinking.matters else []
        changed = self._rebuild(touched)
        if self._thinking.binds:
            # A slot is edited if it is not what was sent there last time or, when it is new, what was recorded.
            edited = [
                index
                for index in changed
                if (
                    request.slots[index] != sent[index]
                    if index < min(self._known, len(sent))
                    else not request.as_recorded(index)
                )
            ]
            changed |= self._rebuild(self._thinking.strip_after(edited))
        self._known = len(request.slots)
        return sorted(changed)

    def _rebuild(self, indices: set[int]) -> set[int]:
        """Rebuild these slots, and the next one after each that changed, since rules look at the message before."""
        spoken = self._request.spoken
        changed = set()
        queue = sorted(indices, reverse=True)
        unsettled = False  # a slot has changed, and the next one that speaks has not been rebuilt yet
        while queue:
            index = queue.pop()
            if self._build(index):
                changed.add(index)
                unsettled = True
            elif spoken[index]:
                unsettled = False
            if unsettled and (after := spoken.find(1, index + 1, queue[-1] if queue else None)) >= 0:
                queue.append(after)
        return changed

    def _build(self, index: int) -> bool:
        request = self._request
        before = request.spoken.rfind(1, 0, index)
        draft = Rewrite(
            self._chain.planned,
            index,
            list(self._chain.edits_at(index)),
            previous=request.slots[before][-1] if before >= 0 else None,
            after_cut=before != index - 1,
        )
        planned, links = self._chain.planned.messages, request.recording.rounds.origins.get(index, ())
        is_empty = draft.opening is None and not any(planned[link.call] for link in links)
        if self.enabled and not is_empty:
            if index in self._thinking.stripped:
                draft.remove(
                    lambda part: type(part) is Thinking and part.signed,
                    "its thinking was signed for messages that have been edited since",
                )
            for rule in self._rules:
                rule.mend(draft)
        return request.put(index, *draft.finished())
