"""One browser tab's work on a session's plan."""

from __future__ import annotations

import uuid
from collections.abc import Callable

from msgspec.structs import replace

from ctxlab.core.editor import bulk
from ctxlab.core.editor.hand_plan import Choice, HandPlan, texts_of
from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Message
from ctxlab.workspace.saved import SavedWork

Step = tuple[HandPlan, HandPlan]  # before and after


class Editing:
    """The plan lives in the store. Each change is made to it as it is there, so that two tabs add to each other."""

    def __init__(self, saved: SavedWork, session_id: str, first_spec: str) -> None:
        self.session_id = session_id
        self.first = HandPlan(first_spec)  # the plan until one is stored
        self.owner = uuid.uuid4().hex
        self.past: list[Step] = []
        self.future: list[Step] = []
        self.previewed: str | None = None  # a link's spec, which is shown but not stored until something is changed
        self.on_spec: Callable[[str], None] = lambda spec: None  # called with each spec that this tab stores
        self._saved = saved

    @property
    def stored(self) -> HandPlan | None:
        return self._saved.draft(self.session_id)

    @property
    def plan(self) -> HandPlan:
        return self._shown(self.stored or self.first)

    def change(self, make: Callable[[HandPlan], HandPlan]) -> None:
        previewed = self.previewed
        before, after = self._store(lambda plan: make(self._shown(plan)))
        shown = replace(before, spec=previewed or before.spec)
        # Taking a link's strategy is a step of its own, so that Undo first gives what the page showed.
        if steps := [step for step in ((before, shown), (shown, after)) if step[0] != step[1]]:
            self.past += steps
            self.future.clear()

    def use(self, spec: str) -> None:
        self.change(lambda plan: replace(plan, spec=spec))

    def choose_all(self, bench: Workbench, slots: bulk.Slots, choice: Choice | None) -> int:
        """Returns how many messages a cut spared."""
        spared = 0

        def make(plan: HandPlan) -> HandPlan:
            nonlocal spared
            plan, spared = bulk.choose_all(bench, plan, slots, choice)
            return plan

        self.change(make)
        return spared

    def edit(self, message: Message, seen: tuple[str, ...], texts: tuple[str, ...]) -> None:
        """`seen` is what the user began with. If another tab has edited it since, this edit is refused."""

        def make(plan: HandPlan) -> HandPlan:
            if texts_of(message, plan.choices.get(message.id)) not in (seen, texts):
                raise SpecError("This message was edited in another tab meanwhile, so your text was not applied.")
            return plan.choosing([message.id], Choice("edit", texts=texts))

        self.change(make)

    def undo(self) -> None:
        """Undo this tab's last change. What other tabs have done stays."""
        if self.past:
            before, after = self.past[-1]
            self._store(lambda plan: plan.merging(after, before))
            self.future.append(self.past.pop())

    def redo(self) -> None:
        if self.future:
            before, after = self.future[-1]
            self._store(lambda plan: plan.merging(before, after))
            self.past.append(self.future.pop())

    def _shown(self, plan: HandPlan) -> HandPlan:
        return replace(plan, spec=self.previewed or plan.spec)

    def _store(self, make: Callable[[HandPlan], HandPlan]) -> Step:
        before, after = self._saved.change_draft(self.session_id, make, self.first)
        if self.previewed or before.spec != after.spec:
            self.on_spec(after.spec)
        self.previewed = None
        return before, after
