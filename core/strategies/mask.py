from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ctxlab.core.model import Part, ToolCall, ToolResult
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param
from ctxlab.core.strategies.outputs import cuttable, exclude_param, output_tokens, rewritten, with_changes
from ctxlab.core.text.literals import decoded
from ctxlab.core.text.tokens import text_tokens

MASK = "[Old tool output removed]"


class Mask(Strategy):
    """Replace old tool output with a short placeholder."""

    name = "mask"
    stateless = False

    keep: int = param(10, "How many of the newest tool results stay whole.", ge=0, tune=(3, 10, 20))
    step: int = param(
        1, "Mask this many results at a time; larger steps break the cache less often.", ge=1, tune=(1, 10, 25)
    )
    trigger: int = param(0, "Mask nothing until the unpruned history is over this many tokens.", ge=0)
    clear_at_least: int = param(0, "Wait until a step saves at least this many tokens.", ge=0)
    exclude: tuple[str, ...] = exclude_param()
    inputs: bool = param(False, "Also empty the arguments of the calls whose results are masked.")

    def planner(self, services: Services) -> Planner:
        return _Masking(self)


class _Output(NamedTuple):
    message: int
    call_id: str | None  # None where the output is a user message
    call: int | None
    saved_so_far: int  # what masking every output up to this one saves


class _Masking:
    def __init__(self, params: Mask) -> None:
        self._params = params
        self._outputs: list[_Output] = []
        self._seen = 0
        self._masked = 0
        self._call_ids: dict[int, set[str | None]] = {}  # what is masked in each message

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        params = self._params
        for index in range(self._seen, len(history)):
            self._list(history, index)
        self._seen = len(history)
        stale = {index for index in changed if index in self._call_ids}
        due = (len(self._outputs) - params.keep) // params.step * params.step
        if due > self._masked and history.tokens > params.trigger:
            saved = self._outputs[due - 1].saved_so_far
            if saved - (self._outputs[self._masked - 1].saved_so_far if self._masked else 0) >= params.clear_at_least:
                for output in self._outputs[self._masked : due]:
                    for place in (output.message, output.call if params.inputs else None):
                        if place is not None:
                            self._call_ids.setdefault(place, set()).add(output.call_id)
                            stale.add(place)
                self._masked = due
        for index in stale:
            self._mask(history, plan, index)

    def _list(self, history: History, index: int) -> None:
        for _, part in cuttable(history, index, self._params.exclude):
            call_id = part.call_id if isinstance(part, ToolResult) else None
            origin = history.call_of(index, call_id) if call_id is not None else None
            saved = max(0, output_tokens(part) - text_tokens(MASK))
            saved += self._outputs[-1].saved_so_far if self._outputs else 0
            self._outputs.append(_Output(index, call_id, origin[0] if origin else None, saved))

    def _mask(self, history: History, plan: Plan, index: int) -> None:
        message = history.messages[index]
        if message is None:
            return
        call_ids = self._call_ids[index]
        changes: dict[int, Part] = {}
        for position, output in message.outputs:
            if getattr(output, "call_id", None) in call_ids and output_tokens(output) > text_tokens(MASK):
                changes[position] = rewritten(output, MASK)
        what = "tool output" if changes else "arguments of a call whose result is"
        for position, part in enumerate(message.parts):
            if type(part) is ToolCall and part.id in call_ids and part.arguments != "{}":
                changes[position] = replace(part, arguments="{}" if decoded(part.arguments) is not None else MASK)
        if changes:
            reason = f"{what} older than the newest {self._params.keep} results"
            plan.replace(index, with_changes(message, changes), reason)
