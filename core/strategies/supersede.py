from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from ctxlab.core.model import Message, new_message
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param
from ctxlab.core.text.wording import count

if TYPE_CHECKING:
    from ctxlab.core.conflicts import Conflict, ConflictReport


class Supersede(Strategy):
    """Find statements that contradict each other, and remove or flag the outdated one."""

    name = "supersede"
    needs_model = True

    mode: Literal["prune", "annotate", "report"] = param(
        "prune",
        "`prune` removes what is surely outdated and notes the rest, `annotate` only notes, `report` only lists.",
    )
    scope: Literal["sentence", "message"] = param("sentence", "How much `prune` removes.")
    confidence: float = param(0.0, "Ignore less certain conflicts, unless the user confirmed them.", ge=0, le=1)

    def planner(self, services: Services) -> Planner:
        return _Superseding(self, services)


class _Superseding:
    def __init__(self, params: Supersede, services: Services) -> None:
        from ctxlab.core import conflicts  # it brings NumPy, which `import ctxlab` does without

        self._params, self._services = params, services
        self._finder = conflicts.ConflictFinder(services.conflict_settings, services.cache, services.judge)
        self._report: ConflictReport | None = None
        self._indices: list[int] = []

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        from ctxlab.core.conflicts.report import grouped

        recorded = history.recording.messages
        if self._report is None or any(recorded[index].author != "tool" and recorded[index].text for index in changed):
            self._indices = [index for index, _ in history]
            self._report = self._scan([message for _, message in history])
        conflicts = [
            conflict
            for conflict in self._report.confirming(self._services.confirmed).conflicts
            if conflict.key not in self._services.dismissed
            and (conflict.confidence >= self._params.confidence or conflict.key in self._services.confirmed)
        ]
        plan.clear()
        if not self._report.complete:
            plan.notes.append(f"The contradiction check is incomplete: {' '.join(self._report.notes)}")
        if self._params.mode == "report":
            said = ("; ".join(conflict.summary for conflict in group.conflicts) for group in grouped(conflicts))
            plan.notes += [f"Contradiction {n}: {text}" for n, text in enumerate(said, 1)]
        elif self._params.mode == "prune":
            self._prune(history, plan, conflicts)
        elif conflicts:
            self._annotate(history.messages, history, plan, conflicts)

    def _scan(self, messages: list[Message]) -> ConflictReport:
        if not self._services.chunks:
            return self._finder.scan(messages)
        priorities = self._services.priorities
        return self._finder.scan_chunks(
            [message.text for message in messages],
            dates=[message.time for message in messages],
            priorities=[priorities[index] for index in self._indices] if priorities else None,
            ids=[message.id for message in messages],
        )

    def _prune(self, history: History, plan: Plan, conflicts: list[Conflict]) -> None:
        from ctxlab.core.conflicts.edits import outdated_claims, unresolved, without_outdated

        left = list(history.messages)
        for position, claims in outdated_claims(conflicts).items():
            index = self._indices[position]
            message = history.messages[index]
            assert message is not None
            current = next(
                conflict.current for conflict in conflicts if conflict.sure and conflict.outdated == claims[0]
            )
            reason = f"“{claims[0].text[:120]}” is superseded by “{current.text[:120]}”"
            left[index] = rest = without_outdated(message, claims, whole=self._params.scope == "message")
            if rest:
                plan.replace(index, rest, reason)
            else:
                plan.drop(index, reason)
        if kept := unresolved(conflicts):
            self._annotate(left, history, plan, kept)

    def _annotate(
        self, left: Sequence[Message | None], history: History, plan: Plan, conflicts: list[Conflict]
    ) -> None:
        from ctxlab.core.conflicts.edits import NOTE_ID, placed_note
        from ctxlab.core.conflicts.wording import conflict_note

        note = conflict_note(conflicts, self._finder.settings.locale)
        reason = f"a note on {count(len(conflicts), 'contradiction')}"
        if self._services.chunks:
            plan.insert(self._indices[0], new_message(NOTE_ID, "user", note), reason)
            return
        index, message, replaces = placed_note(left, note, history.provider)
        if index == len(history):
            plan.notes.append("There is no user message to attach the note on contradictions to.")
        elif replaces:
            plan.replace(index, message, reason)
        else:
            plan.insert(index, message, reason)
