"""Turns that several logs hold. A resumed or forked session starts with a copy, which was not billed again."""

from __future__ import annotations

from collections.abc import Container, Sequence

from msgspec.structs import replace

from ctxlab.core.model import Message, Session
from ctxlab.core.text.keys import text_key

KEY_LENGTH = 16


def turn_key(reply: Message) -> str | None:
    """The same for every copy of a call. None where the log cannot tell a copy from a repeat."""
    if not reply.is_reply or reply.time is None or reply.usage is None:
        return None
    return text_key(repr((reply.time, reply.model, reply.usage.prompt, reply.usage.cache_read)))[:KEY_LENGTH]


def precedence(parent: str | None, turns: int) -> tuple[bool, int]:
    """Sorts first the session that keeps a shared turn: the parent, or else the longer."""
    return parent is not None, -turns


def without_copies(session: Session, billed: Container[str | None]) -> Session:
    """The session with these replies as history that the app supplied, and so no turns."""
    if not any(turn_key(message) in billed for message in session.messages):
        return session
    messages = [replace(m, author="client", usage=None) if turn_key(m) in billed else m for m in session.messages]
    return replace(session, messages=tuple(messages))


def billed_once(sessions: Sequence[Session]) -> list[Session]:
    """The same sessions, in order, with each call a turn of only one."""
    result = list(sessions)
    billed: set[str] = set()
    for index in sorted(range(len(result)), key=lambda i: precedence(sessions[i].parent, len(sessions[i].turns))):
        result[index] = without_copies(sessions[index], billed)
        billed.update(filter(None, map(turn_key, sessions[index].messages)))
    return result
