"""Tool definitions in each provider's spelling."""

from __future__ import annotations

from ctxlab.core.model import Session
from ctxlab.core.text.json_values import Record, as_dict, first


def _functions(session: Session, schema_key: str) -> list[Record]:
    functions = []
    for tool in map(as_dict, session.tools):
        function = as_dict(tool.get("function")) or tool
        if function.get("name"):
            schema = first(function, "parameters", "input_schema") or {"type": "object", "properties": {}}
            functions.append(
                {"name": function["name"], "description": function.get("description") or "", schema_key: schema}
            )
    return functions


def openai_tools(session: Session) -> list[Record]:
    return [{"type": "function", "function": function} for function in _functions(session, "parameters")]


def anthropic_tools(session: Session) -> list[Record]:
    return _functions(session, "input_schema")
