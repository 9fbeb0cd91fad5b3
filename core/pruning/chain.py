"""Strategies in a row. Each sees the history as the one before it left it, and only what changed is passed along."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ctxlab.core.pruning.plan import Charge, Edit, History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy
from ctxlab.core.text.tokens import message_tokens


class Overrides(Plan):
    """Edits made by hand. They may rewrite a protected message, or bring back one that a strategy dropped."""

    def edit_at(self, index: int) -> Edit | None:
        return self.edits.get(index)

    def overruled(self, edit: Edit) -> str | None:
        return super().overruled(edit) if edit.action == "drop" else None


@dataclass
class _Stage:
    plan: Plan
    planner: Planner | None  # None for the edits made by hand
    unseen: set[int] = field(default_factory=set)  # what is new or changed since the planner last ran
    inserted_before: int = 0  # tokens that earlier stages have inserted


class Chain:
    def __init__(self, strategies: Sequence[Strategy], services: Services, source: History) -> None:
        self.planned = source  # the history as the last stage leaves it
        self._source = source
        self._fixed_tokens = source.tokens
        self._stages: list[_Stage] = []
        self._overrides: Overrides | None = None
        for strategy in strategies:
            self._append(Plan(strategy.name, self.planned), strategy.planner(services))

    def _append(self, plan: Plan, planner: Planner | None) -> None:
        self._stages.append(_Stage(plan, planner))
        self.planned = plan.result

    def step(self, touched: set[int], run_planners: bool) -> set[int]:
        """Take in the messages that are new, or whose protection changed. Returns those whose outcome may differ."""
        recorded = self._source.recording.messages
        moved = {index for index in sorted(touched) if self._source.put(index, recorded[index])}
        inserted = 0
        for stage in self._stages:
            plan = stage.plan
            plan.result.tokens += inserted - stage.inserted_before
            stage.inserted_before = inserted
            if stage.planner is not None:
                for index in moved:  # a replacement made from a message that has changed since is out of date
                    if index in plan.edits and plan.edits[index].action == "replace":
                        del plan.edits[index]
                stage.unseen |= moved
            plan.settle(sorted(touched))
            if run_planners and stage.planner is not None:
                plan.notes.clear()
                stage.planner.step(plan.history, plan, sorted(stage.unseen))
                stage.unseen.clear()
            inserted += sum([message_tokens(edit.message) for edit in plan.inserts.values() if edit.message])
            touched, plan.touched = plan.touched, set()
            moved, plan.moved = plan.moved, set()
        return touched

    def override(self, edits: Mapping[int, Edit]) -> set[int]:
        """Lay these edits over the strategies', in place of any earlier ones. Returns the indices to `step` with."""
        if self._overrides is None:
            self._overrides = Overrides("hand", self.planned)
            self._overrides.result.tokens = self._fixed_tokens
            self._overrides.settle(range(len(self.planned)))
            self._overrides.touched.clear()
            self._append(self._overrides, None)
        old, self._overrides.edits = self._overrides.edits, dict(edits)
        return {index for index in old.keys() | edits.keys() if old.get(index) != edits.get(index)}

    def edited(self, indices: set[int]) -> set[int]:
        """Those of these messages that some stage wants to drop or replace."""
        return {index for stage in self._stages for index in indices if index in stage.plan.edits}

    def edits_at(self, index: int) -> Iterator[Edit]:
        """Each stage's insert before this message and edit of it. One that protection overruled becomes a keep."""
        for stage in self._stages:
            if index in stage.plan.inserts:
                yield stage.plan.inserts[index]
            if (edit := stage.plan.edit_at(index)) is not None:
                why = stage.plan.overruled(edit)
                yield Edit("keep", index, f"{why}, which overrules {edit.by}", "repair") if why else edit

    @property
    def notes(self) -> list[str]:
        return [note for stage in self._stages for note in stage.plan.notes]

    @property
    def originals(self) -> dict[Path, str]:
        return {path: text for stage in self._stages for path, text in stage.plan.originals.items()}

    def take_charges(self) -> list[Charge]:
        """The model calls that strategies have made since this was last asked."""
        charges = [charge for stage in self._stages for charge in stage.plan.charges]
        for stage in self._stages:
            stage.plan.charges.clear()
        return charges
