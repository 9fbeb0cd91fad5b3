from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from ctxlab.core.model import Text, ToolResult
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param
from ctxlab.core.strategies.outputs import cuttable, exclude_param, with_changes
from ctxlab.core.text.shortening import shorten
from ctxlab.core.text.tokens import text_tokens


class Truncate(Strategy):
    """Cut the middle out of long tool output, once a newer tool round has followed it."""

    name = "truncate"
    stateless = False

    max_tokens: int = param(1_000, "The most tokens that one output keeps.", ge=16, tune=(250, 1_000, 4_000))
    head: float = param(0.6, "The share of what is kept that comes from the start.", ge=0, le=1)
    scope: Literal["tools", "all"] = param("tools", "`all` also cuts long replies and user messages.")
    exclude: tuple[str, ...] = exclude_param()

    def planner(self, services: Services) -> Planner:
        return self

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        for index in changed:
            message = history.messages[index]
            if message is None or message.role == "system" or history.sizes[index] <= self.max_tokens:
                continue
            parts = cuttable(history, index, self.exclude)
            if self.scope == "all":
                parts += [(n, part) for n, part in enumerate(message.parts) if type(part) is Text]
            changes = {
                position: replace(
                    part, text=shorten(part.text, self.max_tokens, self.head, _failure(history, index, part))
                )
                for position, part in parts
                if text_tokens(part.text) > self.max_tokens
            }
            if changes:
                plan.replace(index, with_changes(message, changes), f"longer than {self.max_tokens:,} tokens")


def _failure(history: History, index: int, part: Text | ToolResult) -> str:
    is_output = isinstance(part, ToolResult) or history.recording.messages[index].author == "tool"
    return history.recording.action_behind(index, part).failure if is_output else ""
