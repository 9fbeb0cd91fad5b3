"""A session's context as the list that an app holds for its API, in which messages have other positions."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.readers import openai_responses
from ctxlab.core.model import SYSTEM_ID, Message, Part, Session, Text, ToolCall, ToolResult
from ctxlab.core.providers.anthropic import to_anthropic
from ctxlab.core.providers.openai_chat import to_openai
from ctxlab.core.providers.registry import PROVIDERS
from ctxlab.core.providers.responses import INSTRUCTIONS_ID
from ctxlab.core.text.json_values import dumps

_MARK = "ctxlab-pin-5f0c1e7a"
_APART = (SYSTEM_ID, INSTRUCTIONS_ID)  # a system prompt that is passed beside the list
_LISTS = PROVIDERS | {"openai-chat": PROVIDERS["openai"]}  # the formats that are an API's own list, by name


def api_of(session: Session) -> str:
    """As `Pruner`'s `provider` names it. A log is taken to stand for requests to its provider."""
    if session.format in _LISTS.keys() - {"anthropic", "openai-chat"}:
        return session.format
    return "openai" if session.provider == "gemini" else session.provider


def has_system_apart(session: Session) -> bool:
    if session.format not in _LISTS and session.provider == "anthropic":
        return any(message.role == "system" for message in session.history())
    return any(message.id in _APART for message in session.messages[:1])


def request_messages(session: Session) -> list[Any]:
    messages = tuple(message for message in session.history() if message.id not in _APART)
    live = replace(session, messages=messages, compactions=(), raw=None)
    if session.format in _LISTS:
        return _LISTS[session.format].write_all(messages)
    if session.format == openai_responses.NAME:
        return openai_responses.write(live)
    if session.provider == "responses":
        return openai_responses.convert(live)
    return to_anthropic(live)[1] if session.provider == "anthropic" else to_openai(live)


def positions(session: Session, ids: Collection[str]) -> list[int]:
    """Where these messages are in that list. Writers join and split messages, so each is marked and then found."""
    if not ids:
        return []
    marked = tuple(_marked(message) if message.id in ids else message for message in session.messages)
    records = request_messages(replace(session, messages=marked))
    return [index for index, record in enumerate(records) if _MARK in dumps(record)]


def _marked(message: Message) -> Message:
    def mark(part: Part) -> Part:
        if type(part) is ToolCall:
            return replace(part, arguments=dumps({_MARK: True}))
        if type(part) is ToolResult or (type(part) is Text and part.text.strip()):
            return replace(part, text=_MARK)
        return part

    parts = list(map(mark, message.parts))
    return message.with_parts(parts if tuple(parts) != message.parts else [*parts, Text(_MARK)])
