"""Words a context as a request to the chosen model, which need not be the one that was recorded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from ctxlab.core.model import Message, Session, Thinking
from ctxlab.core.providers.anthropic import anthropic_tools, to_anthropic
from ctxlab.core.providers.base import function_definitions
from ctxlab.core.providers.blocks import legal_name
from ctxlab.core.providers.openai_chat import openai_tools, to_openai
from ctxlab.core.providers.pairing import paired
from ctxlab.core.providers.responses import new_items
from ctxlab.core.text.literals import decoded
from ctxlab.core.text.tokens import message_tokens, tools_tokens

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object"}


class VerifyRequest(NamedTuple):
    body: dict[str, Any]
    tokens: int  # estimated


class Toolbox(NamedTuple):
    tools: tuple[dict[str, Any], ...]
    derived: bool  # some were made up from the calls


def toolbox(session: Session) -> Toolbox:
    """The recorded definitions, and for each other tool that was called, one with the arguments that it was given."""
    recorded = {legal_name(tool["name"]): tool for tool in anthropic_tools(session)}
    properties: dict[str, dict[str, Any]] = {}
    for call in (call for message in session.messages for call in message.calls):
        if (name := legal_name(call.name)) not in recorded:
            arguments = decoded(call.arguments)
            given = arguments if isinstance(arguments, dict) else {"input": call.arguments}
            properties.setdefault(name, {}).update(
                {key: _schema(value) for key, value in given.items() if value is not None}
            )
    tools = [{**tool, "name": name} for name, tool in recorded.items()]
    tools += [{"name": name, "input_schema": {"type": "object", "properties": own}} for name, own in properties.items()]
    return Toolbox(tuple(tools), bool(properties))


def _schema(value: Any, nested: bool = False) -> dict[str, Any]:
    if isinstance(value, list):
        return {"type": "array", "items": _schema(value[0], True) if value and not nested else {}}
    return {"type": _TYPES.get(type(value), "string")}


def request(messages: Sequence[Message], tools: Toolbox, wire: str) -> VerifyRequest:
    """Thinking is left out, since it is signed for one model and one past. So is all that only a record holds."""
    bare = [
        replace(message, parts=parts, raw=None, edited=True)
        for message in messages
        if (parts := tuple(part for part in message.parts if type(part) is not Thinking))
    ]
    session = Session("", tuple(bare), tools=tools.tools)
    body: dict[str, Any]
    if wire == "anthropic":
        system, records = to_anthropic(session)
        body = {"system": system, "messages": records, "tools": anthropic_tools(session)}
    elif wire == "responses":
        items = [item for message in paired(bare, unique=True) for item in new_items(message)]
        functions = function_definitions(session, "parameters")
        body = {"input": items, "tools": [{"type": "function", "strict": False, **each} for each in functions]}
    else:
        body = {"messages": to_openai(session), "tools": openai_tools(session)}
    tokens = sum(map(message_tokens, bare)) + tools_tokens(tools.tools)
    return VerifyRequest({key: value for key, value in body.items() if value}, tokens)
