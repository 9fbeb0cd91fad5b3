from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ctxlab.core.model import Text, ToolResult
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param
from ctxlab.core.strategies.outputs import cuttable, exclude_param, rewritten, with_changes
from ctxlab.core.text.tokens import text_tokens


class Dedupe(Strategy):
    """Keep one copy of tool output or other text that the history repeats word for word. Typed messages stay."""

    name = "dedupe"
    stateless = False

    min_tokens: int = param(20, "Leave shorter repeats alone.", ge=12)
    keep: Literal["newest", "oldest"] = param(
        "newest",
        "The copy that stays. `oldest` spares the cache, but a later `window` may drop that copy.",
        tune=("newest", "oldest"),
    )
    exclude: tuple[str, ...] = exclude_param()

    def planner(self, services: Services) -> Planner:
        return _Duplicates(self)


class _Duplicates:
    def __init__(self, params: Dedupe) -> None:
        self._params = params
        self._places: dict[str, set[tuple[int, int]]] = {}  # each text's (message index, part position) pairs
        self._keeper: dict[str, tuple[int, int]] = {}
        self._texts: dict[int, list[tuple[int, str]]] = {}

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        affected: set[str] = set()
        for index in changed:
            for position, text in self._texts.pop(index, ()):
                self._places[text].discard((index, position))
                affected.add(text)
            for position, part in self._candidates(history, index):
                self._texts.setdefault(index, []).append((position, part.text))
                self._places.setdefault(part.text, set()).add((index, position))
                affected.add(part.text)
        stale = set(changed)
        for text in affected:
            if (before := self._keeper.pop(text, None)) is not None:
                stale.add(before[0])
            if places := self._places[text]:
                self._keeper[text] = max(places) if self._params.keep == "newest" else min(places)
                stale.add(self._keeper[text][0])
        for index in stale:
            self._rewrite(history, plan, index)

    def _candidates(self, history: History, index: int) -> list[tuple[int, Text | ToolResult]]:
        message, parts = history.messages[index], cuttable(history, index, self._params.exclude)
        if message and message.author in ("model", "client") and message.role != "system":
            parts += [(position, part) for position, part in enumerate(message.parts) if type(part) is Text]
        return [
            (position, part)
            for position, part in parts
            if text_tokens(part.text) >= self._params.min_tokens and not getattr(part, "media", ())
        ]

    def _rewrite(self, history: History, plan: Plan, index: int) -> None:
        message = history.messages[index]
        where = "a later" if self._params.keep == "newest" else "an earlier"
        changes = {
            position: rewritten(part, f"[Same text as in {where} message]")
            for position, part in self._candidates(history, index)
            if self._keeper[part.text] != (index, position)
        }
        if message and changes:
            plan.replace(index, with_changes(message, changes), f"repeats {where} message word for word")
        else:
            plan.keep(index)
