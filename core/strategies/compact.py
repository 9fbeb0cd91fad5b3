"""`compact`: one checkpoint, now, to a size."""

from __future__ import annotations

from collections.abc import Sequence

from ctxlab.core.facts import is_chat
from ctxlab.core.model import Thinking
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param
from ctxlab.core.strategies.distill.settings import DistillSettings, Folder, folder_param
from ctxlab.core.strategies.outputs import exclude_param
from ctxlab.core.text.tokens import thinking_tokens


class Compact(Strategy):
    """Cut a transcript to a size now, with no model call. Before every request, use distill or memory instead."""

    name = "compact"
    once = True

    target: float = param(0.5, "A share of the messages' tokens or, from 1 up, a count.", gt=0)
    keep: int = param(3, "How many of the newest tool results stay whole.", ge=0)
    exclude: tuple[str, ...] = exclude_param()
    folder: Folder = folder_param()

    def planner(self, services: Services) -> Planner:
        return _Compaction(self, services)


class _Compaction:
    def __init__(self, params: Compact, services: Services) -> None:
        self._params, self._services = params, services

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        plan.clear()
        whole, share = history.recording.total, self._params.target
        size = int(share * whole if share < 1 else share)
        fixed = history.tokens - sum(history.sizes)
        if not plan.exceeds(size + fixed):
            return
        chat = is_chat([message for _, message in history])
        (self._fold_chat if chat else self._cut_rounds)(history, plan, size + fixed)
        left = plan.result.tokens - fixed - self._stripped(plan.result)
        if left > size:
            stays = "system text, pins" if chat else "typed messages, rules, final replies, a line for each call"
            plan.notes.append(
                f"The target of {size:,} tokens cannot be reached. The floor is {left:,} ({left / whole:.0%}), because "
                f"{stays} and the newest messages stay."
            )

    def _stripped(self, history: History) -> int:
        """Return the tokens of the thinking that repair will strip, since an edit invalidates it."""
        parts = (part for _, message in history for part in message.parts) if self._services.binds_thinking else ()
        return sum(thinking_tokens(part) for part in parts if type(part) is Thinking and part.signed)

    def _fold_chat(self, history: History, plan: Plan, target: int) -> None:
        from ctxlab.core.strategies.memory.planner import MemoryPlanner  # `import ctxlab` does without its NumPy

        MemoryPlanner(target, self._services, use_models=False, once=True).step(history, plan, ())

    def _cut_rounds(self, history: History, plan: Plan, target: int) -> None:
        from ctxlab.core.billing.prompt_cache import PromptCache
        from ctxlab.core.strategies.distill.cutting import Cutter
        from ctxlab.core.strategies.distill.fitting import fit

        params = self._params
        settings = DistillSettings(keep=params.keep, exclude=params.exclude, folder=params.folder)
        cutter = Cutter(settings, self._services, PromptCache())
        for index in range(len(history)):
            cutter.add(history, index)
        end = cutter.work_in_hand(history)
        if self._services.binds_thinking:  # the first edit takes all the later thinking with it
            for round_ in cutter.rounds.values():
                cutter.apply(cutter.draft(round_, plan, harder=0), plan)
        fit(cutter, plan, end, target + self._stripped(plan.result))
