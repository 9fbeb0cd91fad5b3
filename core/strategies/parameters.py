"""A strategy's parameters as plain records, for CLI help, dashboard controls, the tuner and the reference page."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ctxlab.core.pruning.strategy import Strategy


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
