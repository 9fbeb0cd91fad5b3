"""Lays the choices made by hand over the plan of a strategy."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property

from ctxlab.core.editor.hand_plan import Choice, edit_for
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.plan import Edit


class EditableContext(Context):
    """A context that takes choices by hand once its history has stopped growing."""

    _planned_tokens: int | None = None  # its size before any choice

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {message.id: slot for slot, message in enumerate(self._recording.messages)}

    @cached_property
    def _rewrites(self) -> dict[tuple[int, Choice], Edit | None]:
        """A cache, since shortening a long output at every click would be slow."""
        return {}

    def apply(self, choices: Mapping[str, Choice]) -> list[int]:
        """Replace the earlier choices with these, by message id, and return the slots that changed."""
        chosen = {self._slots[id]: choice for id, choice in choices.items() if id in self._slots}
        for slot, choice in chosen.items() - self._rewrites.keys():
            self._rewrites[slot, choice] = edit_for(slot, self._recording.messages[slot], choice)
        rewrites = {slot: edit for slot, choice in chosen.items() if (edit := self._rewrites[slot, choice])}
        drops = {slot: Edit("drop", slot, "dropped", "hand") for slot in chosen if "drop" in chosen[slot].actions}
        kept = chosen.keys() - drops.keys()  # keeping a result also keeps the call that it answers
        changed = self._overrule(rewrites | drops, kept)
        # Protection can overrule a drop. Text that was edited out of that message must not come back with it.
        if protected := {slot: rewrites[slot] for slot in drops.keys() & rewrites if self._protection.reason(slot)}:
            changed |= self._overrule(rewrites | drops | protected, kept)
        return sorted(changed)

    def _overrule(self, edits: Mapping[int, Edit], kept: Collection[int]) -> set[int]:
        if self._planned_tokens is None:
            self._planned_tokens = self.request.tokens
        self._protection.kept_by_hand = kept
        stale = self._chain.override(edits) | self._protection.renew()
        if self._repair.enabled != (self._repairs or bool(edits)):
            self._repair.enabled = not self._repair.enabled
            stale.update(range(len(self._recording.messages)))
        self._thinking.binds = False  # the thinking to strip is found afresh, since an edit may have been undone
        changed = set(self._repair.update(self._chain.step(stale | self._thinking.rewind(), run_planners=False)))
        self._thinking.binds = self._binds_prefix and self._repair.enabled
        if self._thinking.binds:
            edited = (slot for slot in range(len(self.request.slots)) if not self.request.as_recorded(slot))
            changed.update(self._repair.update(self._thinking.strip_after(edited)))
        return changed

    def _over_budget(self, budget: int) -> str:
        if self.waiting or self._planned_tokens is None or self._planned_tokens > budget:
            return super()._over_budget(budget)
        added = self.request.tokens - self._planned_tokens
        return f"The budget of {budget:,} tokens is exceeded, because what is kept or edited by hand adds {added:,}."
