"""Finds calls that several logs hold, so that each is billed once.

A resumed or forked session starts with a copy of earlier turns. A call through the proxy is in its journal and in the
agent's own log. A subagent's call can be in its own log and in its parent's.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.model import Message, Session, Usage
from ctxlab.core.text.keys import text_key

KEY_LENGTH = 16
SHORT_ID = 16  # providers' ids are longer; a shorter one may be a counter that starts again in each session
JOURNAL = "journal"


class CallKeys(Struct, frozen=True):
    """What identifies a session's calls in other logs."""

    is_journal: bool
    has_parent: bool
    turns: list[str]
    extra_calls: list[str]
    contents: list[str]  # a key of each turn's content, for matching a log to a journal when either has no ids
    has_ids: bool


def _key(*facts: object) -> str:
    return text_key(repr(facts))[:KEY_LENGTH]


def _call_key(usage: Usage, id: str | None, time: float | None, model: str | None, text: str = "") -> str | None:
    """Return None where a copy cannot be told from a repeat. Output is left out, since some logs undercount it."""
    if id:
        return _key(id, usage.prompt, usage.cache_read, text.strip() if len(id) < SHORT_ID else "")
    return None if time is None else _key(time, model, usage.prompt, usage.cache_read)


def _turn_keys(session: Session) -> dict[str, tuple[str, Message]]:
    """Return each turn's key and reply by the reply's id. An id that a gateway gave to several replies is ignored."""
    billed = [(message, message.usage) for message in session.messages if message.is_reply and message.usage]
    uses = Counter(usage.id for _, usage in billed)
    keys = {}
    for reply, usage in billed:
        if key := _call_key(usage, usage.id if uses[usage.id] == 1 else None, reply.time, reply.model, reply.text):
            keys[reply.id] = key, reply
    return keys


def _extra_keys(session: Session) -> list[str | None]:
    return [
        None if call.kind == "total" else _call_key(call.usage, call.usage.id, call.time, call.usage.model)
        for call in session.extra_calls
    ]


def call_keys(session: Session) -> CallKeys:
    turns = [(key, reply, reply.usage) for key, reply in _turn_keys(session).values() if reply.usage]
    return CallKeys(
        is_journal=session.format == JOURNAL,
        has_parent=session.parent is not None,
        turns=[key for key, _, _ in turns],
        extra_calls=[key for key in _extra_keys(session) if key],
        contents=[
            _key(usage.prompt, usage.cache_read, reply.text.strip(), [call.id for call in reply.calls])
            for _, reply, usage in turns
        ],
        has_ids=all(usage.id for _, _, usage in turns),
    )


def find_copies(keys: Mapping[str, CallKeys]) -> dict[str, dict[str, str]]:
    """Return, for each session id, the keys of its calls that are billed elsewhere, each with that session's id.

    A journal keeps its calls, since it knows what was pruned from them. Then parents come before their children, and
    longer sessions before shorter ones. A turn always comes before another log's extra call.
    """
    order = sorted(keys, key=lambda id: (not keys[id].is_journal, keys[id].has_parent, -len(keys[id].turns)))
    owners: dict[str, str] = {}
    in_journals: dict[str, str] = {}
    copies: dict[str, dict[str, str]] = {}
    for id in order:
        own = keys[id]
        copied = copies[id] = {key: owners[key] for key in own.turns if key in owners}
        if own.is_journal:
            in_journals.update(dict.fromkeys(own.contents, id))
        elif in_journals:
            for key, journal in zip(own.turns, map(in_journals.get, own.contents), strict=True):
                if journal and not (own.has_ids and keys[journal].has_ids):
                    copied[key] = journal
        owners.update(dict.fromkeys(own.turns, id) | copied)
    for id in order:
        for key in keys[id].extra_calls:
            if owners.setdefault(key, id) != id:
                copies[id][key] = owners[key]
    return copies


def without_copies(session: Session, copied: Container[str | None]) -> Session:
    """Return the session with its copied replies as history that the app supplied, so that they are no turns."""
    if not copied:
        return session
    ids = {id for id, (key, _) in _turn_keys(session).items() if key in copied}
    messages = tuple(replace(m, author="client", usage=None) if m.id in ids else m for m in session.messages)
    own = [call for call, key in zip(session.extra_calls, _extra_keys(session), strict=True) if key not in copied]
    # The agent's total covers the copied turns too, so it no longer says anything about this session.
    return replace(session, messages=messages).with_extra_calls(c for c in own if c.kind != "total" or not ids)


def billed_once(sessions: Sequence[Session]) -> list[Session]:
    """Return the same sessions, in order, with each call left in only one of them."""
    copies = find_copies({str(number): call_keys(session) for number, session in enumerate(sessions)})
    return [without_copies(session, copies[str(number)]) for number, session in enumerate(sessions)]
