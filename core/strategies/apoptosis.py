from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from pydantic import AliasChoices

from ctxlab.core.model import SYSTEM_ID, Message, MessageClass
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param


class Apoptosis(Strategy):
    """Let each message's weight halve with age, and drop it once that falls under a threshold."""

    name = "apoptosis"
    stateless = False

    half_life: float = param(6.0, "The age, in messages, at which a weight has halved.", gt=0, tune=(6, 24, 96))
    threshold: float = param(
        0.2,
        "The least weight that survives.",
        ge=0,
        le=1,
        tune=(0.05, 0.2),
        validation_alias=AliasChoices("threshold", "safe_threshold"),
    )
    stable_prefix: int = param(0, "How many opening messages always stay.", ge=0)
    user_weight: float = param(1.0, "The starting weight of a user message.", ge=0)
    assistant_weight: float = param(1.0, "The starting weight of a reply with text.", ge=0)
    tool_weight: float = param(0.25, "The starting weight of tool output, and of a reply that only calls tools.", ge=0)
    thinking_weight: float = param(0.15, "The starting weight of a message that holds only thinking.", ge=0)

    def weight(self, kind: MessageClass, age: int) -> float | None:
        """None for the classes that never decay."""
        if kind in ("system", "fact"):
            return None
        start: float = getattr(self, f"{kind}_weight")
        return float(start * 2.0 ** (-age / self.half_life))

    def planner(self, services: Services) -> Planner:
        return _Decay(self)


class _Decay:
    """Within a class the oldest message dies first, so a queue per class is all that a turn has to look at."""

    def __init__(self, params: Apoptosis) -> None:
        self._params = params
        self._living: dict[MessageClass, deque[int]] = {}
        self._seen = 0

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        params = self._params
        recorded: list[Message] = history.recording.messages
        # A system prompt that was passed apart from the messages is not one of the opening messages.
        stable = params.stable_prefix + (bool(recorded) and recorded[0].id == SYSTEM_ID)
        for index in range(max(self._seen, stable), len(history)):
            kind = "user" if history.holds_answer(index) else recorded[index].kind
            self._living.setdefault(kind, deque()).append(index)
        self._seen = len(history)
        for kind, queue in self._living.items():
            while queue:
                weight = params.weight(kind, self._seen - 1 - queue[0])
                if weight is None or weight >= params.threshold:
                    break
                plan.drop(queue.popleft(), f"its weight as a {kind} message has decayed below {params.threshold:g}")
