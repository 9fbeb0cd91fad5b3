"""What every strategy is made of."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pydantic import BaseModel, ConfigDict, Field

from ctxlab.core.backends.cache import Cache, MemoryCache
from ctxlab.core.model import Session
from ctxlab.core.pruning.plan import History, Plan

if TYPE_CHECKING:
    from ctxlab.core.backends.llm import LLM
    from ctxlab.core.conflicts import ConflictSettings

_PROCESS_CACHE = MemoryCache()  # shared, so that a new Pruner does not pay for summaries or judgements again


@dataclass(frozen=True)
class Services:
    """What some strategies need from their caller."""

    cache: Cache = field(default_factory=lambda: _PROCESS_CACHE)
    llm: LLM | None = None  # writes summaries
    judge: LLM | None = None  # judges contradictions
    dismissed: Collection[str] = ()  # keys of the conflicts that a user has ruled out
    confirmed: Collection[str] = ()
    conflict_settings: ConflictSettings | None = None
    chunks: bool = False  # the messages are retrieved chunks, not a conversation
    priorities: Sequence[float | None] = ()  # of those chunks
    model: str | None = None  # that the requests go to, where the messages do not name it
    cache_seconds: int | None = None  # the lifetime of their cache, where no usage shows it
    binds_thinking: bool = False  # an edit invalidates all the signed thinking after it

    def for_requests(self, model: str | None, cache_seconds: int | None = None) -> Services:
        same = (model, cache_seconds) == (self.model, self.cache_seconds)
        return self if same else replace(self, model=model, cache_seconds=cache_seconds)

    def for_session(self, session: Session) -> Services:
        if session.format != "chunks":
            return self
        return replace(self, chunks=True, priorities=session.meta.get("priorities") or ())


class Planner(Protocol):
    """A strategy at work on one history. It keeps what it likes between turns."""

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        """Amend last turn's `plan`. `changed` lists, in order, the messages that are new or have changed since."""


def param(default: Any, description: str, *, tune: Sequence[Any] = (), **limits: Any) -> Any:
    """Declare a parameter. `tune` lists the values that the tuner tries; `limits` go to pydantic's `Field`."""
    return Field(default, description=description, json_schema_extra={"tune": list(tune)}, **limits)


class Strategy(BaseModel):
    """A strategy's parameters. The first line of a subclass's docstring describes it to users.

    A subclass sets `name` and implements `plan`. One that wants each turn to cost only what changed implements
    `planner` and sets `stateless = False` instead.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    stateless: ClassVar[bool] = True  # its plan is the same whether or not it was run before the earlier turns
    recalls: ClassVar[bool] = False  # it brings older text back when the newest message bears on it
    once: ClassVar[bool] = False  # it cuts a transcript now, so it never waits for a tool loop to end
    repairs: ClassVar[bool] = True
    needs_model: ClassVar[bool] = False  # the tuner leaves these out

    def plan(self, history: History, plan: Plan) -> None:
        """Write this turn's edits into the empty `plan`."""
        raise NotImplementedError(f"{type(self).__name__} implements neither plan nor planner")

    def planner(self, services: Services) -> Planner:
        return _Afresh(self)

    @property
    def token_budget(self) -> int | None:
        """The size that it promises to stay within, so that an audit can say when it could not."""
        budget = getattr(self, "budget", None)
        return budget if isinstance(budget, int) else None


class _Afresh:
    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy

    def step(self, history: History, plan: Plan, changed: Sequence[int]) -> None:
        plan.clear()
        self._strategy.plan(history, plan)


def format_spec(chain: Iterable[Strategy]) -> str:
    """The spec of a chain, with the parameters that were given."""
    links = []
    for strategy in chain:
        given = [key for key in type(strategy).model_fields if key in strategy.model_fields_set]
        settings = ",".join(f"{key}={format_value(getattr(strategy, key))}" for key in given)
        links.append(f"{strategy.name}:{settings}" if settings else strategy.name)
    return "+".join(links)


def format_value(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    text = "|".join(map(str, value)) if isinstance(value, tuple) else str(value)
    if isinstance(value, float):
        text = text.removesuffix(".0")
    return f'"{text}"' if "," in text or "+" in text else text
