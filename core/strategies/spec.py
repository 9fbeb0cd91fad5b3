"""Specs: `name:key=value,key=value`, chained with `+`. A list is written `a|b`; quote a value that holds `,` or `+`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_origin

from pydantic import ValidationError

from ctxlab.core.errors import SpecError
from ctxlab.core.pruning.strategy import Strategy
from ctxlab.core.strategies.registry import strategy_named


def parse_spec(spec: str) -> tuple[Strategy, ...]:
    if not isinstance(spec, str):
        raise SpecError(f"A spec is text such as 'mask:keep=10', not {type(spec).__name__}.")
    if spec.count('"') % 2:
        raise SpecError(f"The spec {spec!r} has an unclosed quote.")
    chain = []
    for link in _split(spec, "+"):
        name, _, settings = link.partition(":")
        values: dict[str, str] = {}
        for setting in filter(str.strip, _split(settings, ",")):
            key, equals, value = (piece.strip() for piece in setting.partition("="))
            if not equals or key in values:
                problem = "is given twice" if equals else "should read name=value"
                raise SpecError(f"In the spec {spec!r}, {key!r} {problem}.")
            values[key] = value.strip('"')
        chain.append(build_strategy(name.strip(), values))
    return tuple(chain)


def build_strategy(name: str, values: Mapping[str, Any]) -> Strategy:
    """A strategy from its name and parameters, which may still be text."""
    strategy = strategy_named(name)
    fields = strategy.model_fields
    given = dict(values)
    for key, value in values.items():
        if key in fields and isinstance(value, str):
            if get_origin(fields[key].annotation) is tuple:
                given[key] = tuple(item.strip() for item in value.split("|") if item.strip())
            elif value.lower() == "none" and fields[key].default is None:
                given[key] = None
    try:
        return strategy.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise SpecError(f"{name} has no parameter {key!r}. It takes: {', '.join(fields) or 'none'}.") from None
        where = f"{key}={values.get(key, '')}: " if key else ""
        raise SpecError(f"{name}: {where}{first['msg'].removeprefix('Value error, ')}.") from None


def _split(text: str, separator: str) -> list[str]:
    return re.split(rf'{re.escape(separator)}(?=(?:[^"]*"[^"]*")*[^"]*$)', text)


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str  # a JSON Schema type: integer, number, boolean, string or array
    default: Any
    description: str
    choices: tuple[Any, ...]
    minimum: float | None
    maximum: float | None
    tune: tuple[Any, ...]


def summary(strategy: type[Strategy]) -> str:
    return (strategy.__doc__ or strategy.name).strip().splitlines()[0]


def parameters(strategy: type[Strategy]) -> list[Parameter]:
    found = []
    schemas = strategy.model_json_schema(by_alias=False)["properties"]
    for name, field in strategy.model_fields.items():
        schema = {**schemas[name], **schemas[name].get("anyOf", [{}])[0]}  # an optional value lists its type first
        found.append(
            Parameter(
                name,
                schema.get("type", "string"),
                None if field.is_required() else field.get_default(call_default_factory=True),
                field.description or "",
                tuple(schema.get("enum", ())),
                schema.get("minimum", schema.get("exclusiveMinimum")),
                schema.get("maximum"),
                tuple(schema.get("tune", ())),
            )
        )
    return found
