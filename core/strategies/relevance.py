from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ctxlab.core.placeholders import BRIDGE_TOKENS
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param
from ctxlab.core.strategies.word_index import WordIndex
from ctxlab.core.text.english import search_terms
from ctxlab.core.text.literals import shown_texts

MISFITS = 30  # filling the budget stops after so many units were too large for what is left


class Relevance(Strategy):
    """Within a budget, keep the newest messages and those that share rare words with the newest typed one."""

    name = "relevance"
    recalls = True
    stateless = False

    budget: int = param(32_000, "The most tokens to send.", ge=1)
    recent: int = param(6, "How many of the newest messages or tool rounds come first, whatever they say.", ge=0)

    typed_share: float = param(
        0.2, "The share of the budget in which earlier typed messages come first too.", ge=0, le=1
    )

    def planner(self, services: Services) -> Planner:
        return _Ranking(self)


class _Ranking:
    """Units (a tool round, or a lone message) are named by their first index."""

    def __init__(self, params: Relevance) -> None:
        self._params = params
        self._units: list[int] = []
        self._typed: list[int] = []
        self._kept: set[int] = set()
        self._words = WordIndex()
        self._question: frozenset[str] = frozenset()
        self._scores: dict[int, float] = {}
        self._query: int | None = None
        self._seen = 0
        self._sizes: dict[int, int] = {}

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        self._index(history)
        for members in map(history.unit, changed):
            self._sizes[members.start] = sum(history.sizes[members.start : members.stop])
        budget = self._params.budget
        if history.recording.newest_typed != self._query:
            self._query = history.recording.newest_typed
            self._score(history)
            if plan.edits or plan.exceeds(budget):
                self._choose(history, plan)
        if plan.exceeds(budget):
            # Between typed messages nothing comes back, and work done since the last one outranks what came before.
            fresh = min([self._query or 0, *self._recent()])
            for unit in sorted(self._kept, key=lambda u: (u >= fresh, 0 if u >= fresh else self._scores.get(u, 0), u)):
                self._drop(history, plan, unit)
                if not plan.exceeds(budget):
                    break

    def _recent(self) -> list[int]:
        return list(islice(reversed(self._units), self._params.recent))

    def _index(self, history: History) -> None:
        for index in range(self._seen, len(history)):
            message = history.recording.messages[index]
            if message.role == "system":
                continue
            unit = history.unit(index).start
            if not self._units or self._units[-1] < unit:
                self._units.append(unit)
                self._kept.add(unit)
            if (message.typed or message.holds_answer) and self._typed[-1:] != [unit]:
                self._typed.append(unit)
            terms = search_terms("\n".join(shown_texts(message)))
            self._words.add(unit, terms)
            if message.typed:
                self._question = terms
        self._seen = len(history)

    def _score(self, history: History) -> None:
        self._scores = self._words.scores(self._words.rarities(self._question, len(history)), len(history))
        room = self._params.typed_share * self._params.budget
        for unit in reversed(self._typed):  # a standing instruction shares no word with what it governs
            if (room := room - self._sizes[unit]) < 0:
                break
            self._scores[unit] = math.inf

    def _ranked(self) -> Iterator[int]:
        scored = sorted(sorted(self._scores, reverse=True), key=self._scores.__getitem__, reverse=True)
        return chain(self._recent(), scored, reversed(self._units))

    def _choose(self, history: History, plan: Plan) -> None:
        """Fill the budget anew. Only the units that come or go are edited, since most stay as they are."""
        room = self._params.budget - BRIDGE_TOKENS - plan.result.tokens
        sent_anyway: Counter[int] = Counter()
        for index in history.protection.indices():
            sent_anyway[history.recording.rounds.starts[index]] += history.sizes[index]
        room += sum([self._sizes[unit] - sent_anyway.get(unit, 0) for unit in self._kept])
        chosen: set[int] = set()
        misfits: set[int] = set()
        for unit in self._ranked():
            if unit in chosen:
                continue
            if (cost := self._sizes[unit] - sent_anyway.get(unit, 0)) <= room or not cost:
                chosen.add(unit)
                room -= cost
            else:
                misfits.add(unit)
                if len(misfits) == MISFITS:
                    break
        for unit in self._kept - chosen:
            self._drop(history, plan, unit)
        for unit in chosen - self._kept:
            for index in history.unit(unit):
                plan.keep(index)
        self._kept = chosen

    def _drop(self, history: History, plan: Plan, unit: int) -> None:
        self._kept.discard(unit)
        for index in history.unit(unit):
            plan.drop(index, f"other messages bear more on the newest typed one, within {self._params.budget:,} tokens")
