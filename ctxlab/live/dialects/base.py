"""What must be known about one provider API."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ctxlab.core.model import Provider, Usage
from ctxlab.core.text.json_values import Record

Arguments = dict[str, Any]


class Request(NamedTuple):
    messages: list[Any]  # chat dicts, after the system prompt's if there is one
    tools: Any = None
    after: str | None = None  # names history that the provider keeps


class Prompt(NamedTuple):
    """What a `Pruner` is given, in the API's own shape."""

    key: str  # the argument that holds the messages
    messages: list[Any]
    system: Any
    tools: Any


class Answer(NamedTuple):
    message: Record | None  # a chat dict
    model: str | None
    usage: Usage | None
    complete: bool = True
    handles: tuple[str, ...] = ()  # what a later request's `after` may call this one
    items: tuple[Record, ...] = ()  # what a later request may name by its id, and leave out


@dataclass(frozen=True)
class Dialect:
    provider: Provider
    request: Callable[[Arguments], Request]
    answer: Callable[[Record], Answer]  # from a whole response
    fold: Callable[[list[Record]], Answer]  # from a stream's events so far
    prompt: Callable[[Arguments], Prompt]
    ends_stream: Callable[[Record], bool] = lambda event: False


def given(arguments: Mapping[str, Any], name: str) -> Any:
    """An argument, or None for the SDKs' marks of one that was left out, which are false."""
    return arguments.get(name) or None


def materialize_iterators(arguments: Arguments) -> Arguments:
    """The arguments with lists for iterators, which could be read only once."""
    return {
        name: list(value) if name in ("messages", "input", "tools", "system") and isinstance(value, Iterator) else value
        for name, value in arguments.items()
    }


def as_data(value: Any) -> Any:
    """A copy of an SDK's object, or of a stand-in for one, as dicts and lists."""
    if hasattr(type(value), "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if isinstance(value, (list, tuple)):
        return [as_data(item) for item in value]
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", None)
    return value if fields is None else {key: as_data(item) for key, item in fields.items() if not key.startswith("_")}


def system_dicts(system: Any) -> list[Record]:
    return [{"role": "system", "content": system}] if system else []
