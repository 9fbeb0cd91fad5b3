"""bioma-langchain and LangChain's `trim_messages` as strategies, so that the same replay can score them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bioma_langchain import BiomaDehydrator
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

from ctxlab.core.model import Message, ToolResult
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy
from ctxlab.core.text.literals import decoded

BUDGET = 32_000
Prune = Callable[[list[BaseMessage]], Sequence[BaseMessage]]


def trim(messages: list[BaseMessage], budget: int = BUDGET) -> list[BaseMessage]:
    return trim_messages(
        messages,
        max_tokens=budget,
        strategy="last",
        include_system=True,
        start_on="human",
        token_counter=count_tokens_approximately,
    )


def as_langchain(message: Message) -> list[BaseMessage]:
    """One object for each result, then one for the rest."""
    if message.role == "assistant":
        calls = [
            {
                "id": call.id,
                "name": call.name,
                "args": args if isinstance(args := decoded(call.arguments), dict) else {"input": call.arguments},
            }
            for call in message.calls
        ]
        return [AIMessage(message.text, tool_calls=calls)]
    results: list[BaseMessage] = [ToolMessage(result.text, tool_call_id=result.call_id) for result in message.results]
    kind = SystemMessage if message.role == "system" else HumanMessage
    return results if message.role == "tool" else [*results, kind(message.text)]


class _Peer:
    def __init__(self, prune: Prune) -> None:
        self._prune = prune
        self._objects: list[list[BaseMessage]] = []

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        recorded = history.recording.messages
        self._objects += map(as_langchain, recorded[len(self._objects) :])
        kept = {id(each) for each in self._prune([each for objects in self._objects for each in objects])}
        for index, (message, objects) in enumerate(zip(recorded, self._objects, strict=True)):
            survives = [id(each) in kept for each in objects]
            if all(survives):
                plan.keep(index)
            elif not any(survives):
                plan.drop(index, "the peer dropped it")
            else:
                results = [result for result, alive in zip(message.results, survives, strict=False) if alive]
                rest = [part for part in message.parts if survives[-1] and not isinstance(part, ToolResult)]
                plan.replace(index, message.with_parts([*results, *rest]), "the peer dropped part of it")


class Bioma(Strategy):
    name = "bioma-langchain"
    repairs = False

    def planner(self, services: Services) -> Planner:
        return _Peer(BiomaDehydrator().invoke)


class Trim(Strategy):
    name = "trim_messages"
    repairs = False

    def planner(self, services: Services) -> Planner:
        return _Peer(trim)
