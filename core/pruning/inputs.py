"""Checks and converts the arguments that the public functions share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.identity import opening, session_id, title_of
from ctxlab.core.model import SYSTEM_ID, Message, Provider, Session
from ctxlab.core.providers.authors import with_text_results
from ctxlab.core.providers.chat import read_system, request_hint
from ctxlab.core.providers.registry import CHAT, detect_api
from ctxlab.core.pruning.thinking import ThinkingMode

Messages = Sequence[Any] | Session
Pins = Iterable[int | str] | None


def as_session(messages: Messages, system: Any = None, tools: Iterable[Any] | None = None) -> Session:
    if isinstance(messages, Session):
        if system is not None:
            raise SpecError("A Session holds its own system prompt, so system= cannot be given with one.")
        return messages if tools is None else replace(messages, tools=tuple(tools))
    records = as_list_of_messages(messages)
    api = detect_api(records) or CHAT
    tools = tuple(tools or ())
    listed = [replace(message, id=str(index)) for index, message in enumerate(api.read(records, 0))]
    read = (*read_system(system), *with_text_results(listed))
    hint = api.rules(listed) or request_hint(system, tools)
    format = api.name if api is not CHAT else "anthropic" if hint == "anthropic" else "openai-chat"
    provider = rules_for(hint, read[0] if read else None)
    return Session(session_id("chat", opening(read)), read, format, provider, title_of(read), tools=tools)


def as_list_of_messages(messages: Any) -> list[Any]:
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise FormatError(f"Expected a list of messages, not {type(messages).__name__}.")
    return messages if type(messages) is list else list(messages)


def rules_for(hint: Provider | None, first: Message | None) -> Provider:
    """Whose rules a list of chat dicts must meet.

    Plain chat that opens with the user could go to either provider, so it gets Anthropic's: OpenAI accepts all that
    those allow.
    """
    return hint or ("anthropic" if first is not None and (first.id == SYSTEM_ID or first.role == "user") else "openai")


def session_is_held(session: Session) -> bool:
    """A log, which has times, may open with a result only because its start is missing."""
    is_request = all(message.time is None for message in session.messages)
    return bool(session.meta.get("held_by_server")) or (is_request and held_by_server(session.messages))


def held_by_server(messages: Sequence[Message]) -> bool:
    """Whether these continue a history that the provider keeps: they have results, and no call."""
    first = next((message for message in messages if message.role != "system"), None)
    return first is not None and bool(first.results) and all(message.role != "assistant" for message in messages)


def offset_of(session: Session, given: Messages) -> int:
    """How many messages the session has ahead of the list given: 1 for a separate system prompt."""
    return int(not isinstance(given, Session) and bool(session.messages) and session.messages[0].id == SYSTEM_ID)


def pinned_ids(pins: Pins, count: int, session: Session | None = None) -> frozenset[str]:
    """Message ids, from indices into `count` messages or from a session's own ids."""
    ids = set()
    for pin in pins or ():
        if isinstance(pin, int) and not isinstance(pin, bool) and -count <= pin < count:
            ids.add(session.messages[pin].id if session else str(pin % count))
        elif isinstance(pin, str) and session and any(message.id == pin for message in session.messages):
            ids.add(pin)
        else:
            raise SpecError(f"The pin {pin!r} is not one of the {count} messages. Give an index, counted from 0.")
    return frozenset(ids)


def check_thinking(mode: ThinkingMode) -> ThinkingMode:
    if mode not in get_args(ThinkingMode):
        raise SpecError(f"Unknown thinking={mode!r}. Choose from: {', '.join(get_args(ThinkingMode))}.")
    return mode
