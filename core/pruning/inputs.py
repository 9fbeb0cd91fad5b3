"""Checks and converts the arguments that the public functions share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from ctxlab.core.errors import SpecError
from ctxlab.core.formats.wire.chat import read_messages
from ctxlab.core.formats.wire.chat_reading import provider_hint
from ctxlab.core.model import SYSTEM_ID, Message, Provider, Session
from ctxlab.core.pruning.thinking import ThinkingMode

Messages = Sequence[Any] | Session
Pins = Iterable[int | str] | None


def as_session(messages: Messages, system: Any = None, tools: Iterable[Any] | None = None) -> Session:
    if isinstance(messages, Session):
        if system is not None:
            raise SpecError("A Session holds its own system prompt, so system= cannot be given with one.")
        return messages if tools is None else replace(messages, tools=tuple(tools))
    session = read_messages(messages, system, tools)
    hint = next(filter(None, (provider_hint(message.raw) for message in session.messages)), None)
    first = session.messages[0] if session.messages else None
    return replace(
        session, provider=rules_for(hint or ("anthropic" if session.provider == "anthropic" else None), first)
    )


def rules_for(hint: Provider | None, first: Message | None) -> Provider:
    """Whose rules a list of chat dicts must meet.

    Plain chat that opens with the user could go to either provider, so it gets Anthropic's: OpenAI accepts all that
    those allow.
    """
    return hint or ("anthropic" if first is not None and (first.id == SYSTEM_ID or first.role == "user") else "openai")


def offset_of(session: Session, given: Messages) -> int:
    """How many messages the session has ahead of the list given: 1 for a separate system prompt."""
    return 0 if isinstance(given, Session) else len(session.messages) - len(given)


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
