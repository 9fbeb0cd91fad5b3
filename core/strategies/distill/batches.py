"""Decides when `distill` edits, and which messages."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param
from ctxlab.core.strategies.distill.cutting import Cutter
from ctxlab.core.strategies.outputs import cuttable, exclude_param, from_excluded

WRITE_OVER_READ = 11.5  # writing a cached token again costs (1.25 - 0.1) / 0.1 times as much as reading it


class Distill(Strategy):
    """Now and then, cut old tool output down to the names and lines that are likeliest to be needed again.

    Output is cut twice, since most of what replies need is recent: lightly at first, and further by the next batch.
    """

    name = "distill"
    stateless = False

    keep: int = param(2, "How many of the newest tool results stay whole.", ge=0, tune=(2, 6))
    first_share: float = param(0.3, "How much of its output the newest batch keeps.", ge=0, le=1, tune=(0.15, 0.3, 0.5))
    share: float = param(0.1, "How much of their output older batches keep.", ge=0, le=1, tune=(0.03, 0.1, 0.2))
    batch: int = param(3_000, "The fewest tokens of old output that are worth an edit.", ge=0)
    patience: float = param(
        0.7, "Edit once sending the old output has cost this many times the cache write that the edit causes.", ge=0
    )
    inputs: bool = param(True, "Also cut, from old tool arguments, the lines that other messages repeat.")
    budget: int | None = param(None, "The most tokens to send. The oldest messages go first, typed ones last.", ge=1)
    headroom: float = param(
        0.25, "The share of the budget that a cut frees, so that the cache holds for a while.", ge=0, le=1
    )
    exclude: tuple[str, ...] = exclude_param()

    def planner(self, services: Services) -> Planner:
        return _Batches(self)


class _Batches:
    def __init__(self, params: Distill) -> None:
        self._params = params
        self._cutter = Cutter(params.exclude)
        self._seen = 0
        self._done = 0  # the messages before this one have been through a batch
        self._young: list[int] = []  # those of the newest batch, which the next cuts further
        self._whole: deque[int] = deque()  # the message of each output that stays whole
        self._due = 0  # tokens of output that have left the newest `keep`
        self._sent = 0  # those tokens, added up over the turns since
        self._dropped: set[int] = set()
        self._evicted = {False: 0, True: 0}  # how far the budget has dropped other messages, and typed ones

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        params = self._params
        changed = [index for index in changed if index not in self._dropped]
        for index in changed:
            self._note(history, index)
        self._seen = len(history)
        if again := [index for index in changed if index < self._done]:  # an earlier strategy has changed them
            self._cut(history, plan, again, params.share, final=True)
        end = history.unit(self._whole[0]).start if self._whole else len(history)
        self._sent += self._due
        if self._due >= max(params.batch, 1):
            # The rule for renting or buying: pay for the write once waiting has cost about as much.
            saved = 1 - params.share
            written = sum(history.sizes[self._done :]) - self._due * saved
            if self._sent * saved >= params.patience * WRITE_OVER_READ * written:
                self._batch(history, plan, end)
        if params.budget is not None and plan.exceeds(params.budget):
            self._fit(history, plan, end, params.budget)

    def _note(self, history: History, index: int) -> None:
        message = history.messages[index]
        if message is None:
            self._cutter.forget(index)
            return
        self._cutter.note(history, index, message, new=index >= self._seen)
        if index >= self._seen:
            self._whole.extend([index] * len(cuttable(history, index, self._params.exclude)))
            while len(self._whole) > self._params.keep:
                old = self._whole.popleft()
                if old >= self._done and old not in self._whole:
                    self._due += history.sizes[old]

    def _batch(self, history: History, plan: Plan, end: int) -> None:
        params = self._params
        young = [index for index in self._young if index not in self._dropped]
        self._cutter.cut_outputs(history, plan, young, params.share, final=True)
        indices = [index for index in range(self._done, end) if index not in self._dropped]
        self._young = self._cut(history, plan, indices, max(params.first_share, params.share), final=False)
        self._done = max(self._done, end)
        self._due = self._sent = 0

    def _cut(self, history: History, plan: Plan, indices: Sequence[int], share: float, final: bool) -> list[int]:
        if self._params.inputs:
            self._cutter.cut_arguments(history, plan, indices)
        return self._cutter.cut_outputs(history, plan, indices, share, final)

    def _fit(self, history: History, plan: Plan, end: int, budget: int) -> None:
        """Cut what is due, then all output before the newest round, and only then drop messages."""
        target = int(budget * (1 - self._params.headroom))
        self._batch(history, plan, end)
        if plan.exceeds(target):
            self._batch(history, plan, history.recording.rounds.newest_whole or end)
        for typed, limit in ((False, target), (True, budget)):
            # The newest output goes only if the budget itself demands it, not just for headroom.
            while (start := self._evicted[typed]) < len(history) and plan.exceeds(limit if start < end else budget):
                self._evicted[typed] = history.unit(start).stop
                goes_last = history.holds_answer(start) or self._has_excluded(history, start)
                for index in range(start, self._evicted[typed]):
                    recorded = history.recording.messages[index]
                    if recorded.role != "system" and (typed or not (recorded.typed or goes_last)):
                        plan.drop(index, f"the oldest left, and over the budget of {budget:,} tokens")
                        self._dropped.add(index)
                        self._cutter.forget(index)

    def _has_excluded(self, history: History, start: int) -> bool:
        return any(
            from_excluded(history, index, result, self._params.exclude)
            for index in history.unit(start)
            for result in history.recording.messages[index].results
        )
