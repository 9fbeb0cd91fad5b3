"""contextdecay's `.decay` file: a conversation's opening, a checkpoint and the latest reply."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.decoding import parse_line
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers import journal
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.identity import content_key, session_id
from ctxlab.core.model import Message, Session
from ctxlab.core.providers.chat import dialect, read_message, read_system
from ctxlab.core.text.json_values import as_text, has
from ctxlab.core.text.keys import text_key

NAME = "decay"
JOURNAL_SUFFIX = ".jsonl"  # after the whole name: context.decay.jsonl
_WINDOW, _CHECKPOINT, _LATEST = "window", "checkpoint", "turn"


class DecayState(msgspec.Struct, frozen=True):
    """The file's eleven keys. contextdecay's reader fails on any other."""

    original_vector: list[float] | None = None
    original_text: str = ""
    checkpoint_vector: list[float] | None = None
    checkpoint_text: str = ""
    last_response_vector: list[float] | None = None
    last_response_text: str = ""
    session_count: int = 0
    total_turns: int = 0
    context_window: list[dict[str, Any]] = []
    system_prompt: str | list[Any] | None = ""
    context_frozen: bool = False


def recognise(record: Any) -> bool:
    return has(record, "original_text", "context_window", "total_turns")


def read_state(record: Any) -> DecayState:
    if not recognise(record):
        raise FormatError("It lacks the keys of a .decay file.")
    try:
        return msgspec.convert(record, DecayState)
    except msgspec.ValidationError as error:
        raise FormatError(f"It is not a valid .decay file: {error}.") from error


def opening_messages(state: DecayState) -> list[Message]:
    """The system prompt and the window."""
    window = [
        read_message({"role": "user", "content": "", **record}, f"{_WINDOW}-{index}-{_digest(record)}")
        for index, record in enumerate(state.context_window)
    ]
    return [*read_system(state.system_prompt), *window]


def _digest(value: Any) -> str:
    return text_key(as_text(value))[:8]


def _reply(label: str, text: str) -> Message:
    return read_message({"role": "assistant", "content": text}, f"{label}-{_digest(text)}")


def _session(record: Any, source: Source) -> Session:
    state = read_state(record)
    messages = opening_messages(state)
    # Copies of one app begin alike, and `reset` reuses a path, so it takes both to tell files apart.
    identity = session_id(
        NAME, os.path.realpath(source.name), content_key([m for m in messages if m.role != "system"][:2])
    )
    checkpoint, latest = state.checkpoint_text, state.last_response_text
    if checkpoint not in ("", state.original_text, latest, *(message.text for message in messages)):
        messages.append(_reply(_CHECKPOINT, checkpoint))
    point = _reply(f"{_LATEST}-{state.total_turns}", latest)
    if latest and [message.text for message in messages if message.is_reply][-1:] != [latest]:
        messages.append(point)
    counts = {"session_count": state.session_count, "total_turns": state.total_turns}
    meta: dict[str, Any] = {
        "decay": {**counts, "context_frozen": state.context_frozen},
        "latest": {"id": point.id, "session_count": state.session_count},
    }
    if state.context_frozen:
        meta |= {"fingerprint_text": state.original_text, "checkpoint_text": checkpoint or state.original_text}
    provider = dialect(state.context_window, state.system_prompt)
    return make_session(source, NAME, identity, messages, provider=provider, meta=meta)


def read(records: Iterable[Any], source: Source) -> Iterator[Session]:
    """The journal's sessions if there is one beside the file, since they hold all that the file does."""
    sessions = list(source.each(records, lambda record: _session(record, source)))
    return iter(_from_journal(source) or sessions)


def journal_beside(path: Path) -> Path:
    return path.with_name(path.name + JOURNAL_SUFFIX)


def _from_journal(source: Source) -> list[Session]:
    if source.path is None or not (path := journal_beside(source.path)).is_file():
        return []
    beside = Source(str(path), source.report, path=path)
    try:
        with path.open("rb") as file:
            records = (record for number, line in enumerate(file, 1) for record in parse_line(line, number, beside))
            return list(journal.read(records, beside))
    except OSError as error:
        beside.skip(f"{error.strerror or error}.")
        return []


def accumulate(stored: Session, current: Session, time: float | None = None) -> Session:
    """The stored session with what its file has gained since, dated `time`. The file itself forgets old replies.

    Without a time, it may also be an earlier copy of the file.
    """
    if time is None and current.meta["decay"]["total_turns"] < stored.meta["decay"]["total_turns"]:
        return _with_earlier(stored, current)
    ids = {message.id for message in stored.messages}
    texts = {message.text for message in stored.messages}
    added = [
        message
        for message in current.messages
        if message.id not in ids
        and not message.id.startswith(_LATEST)
        and not (message.id.startswith(_CHECKPOINT) and message.text in texts)
    ]
    before, now = stored.meta["latest"], current.meta["latest"]
    latest = [message for message in current.messages if message.is_reply][-1:]
    if latest and now["id"] != before["id"] and latest[0] not in added:
        added.append(replace(latest[0], id=f"{now['id']}-{len(ids)}" if now["id"] in ids else now["id"]))
    restarts = stored.meta.get("restarts", [])
    if added and now["session_count"] != before["session_count"]:
        restarts = [*restarts, added[0].id]
    meta = {**stored.meta, **current.meta, "latest": now if added else before}
    if restarts:
        meta["restarts"] = restarts
    return replace(current, messages=(*stored.messages, *(replace(m, time=time) for m in added)), meta=meta)


def _with_earlier(stored: Session, earlier: Session) -> Session:
    """What only an earlier copy holds goes in at its place, and the latest reply stays the latest."""
    call = earlier.meta["decay"]["total_turns"]
    texts = {message.text for message in stored.messages}
    added = [
        message for message in earlier.messages if message.text not in texts and not message.id.startswith(_WINDOW)
    ]
    at = len(stored.messages)
    for index, message in reversed(list(enumerate(stored.messages))):
        if not message.id.startswith((_CHECKPOINT, _LATEST)) or (_call_of(message) or call + 1) <= call:
            break
        at = index
    return replace(stored, messages=(*stored.messages[:at], *added, *stored.messages[at:]))


def _call_of(reply: Message) -> int | None:
    return int(reply.id.split("-")[1]) if reply.id.startswith(_LATEST) else None


def call_numbers(session: Session) -> list[int | None]:
    """Which of the app's calls each turn is. The file does not say which one its checkpoint was."""
    replies = [session.messages[index] for index in session.turns]
    return [turn if reply.id.startswith(_WINDOW) else _call_of(reply) for turn, reply in enumerate(replies, 1)]


def missing_calls(session: Session) -> int:
    """How many of the app's calls have no reply in the session. That is none, unless it is a bare file's."""
    if session.format != NAME or not session.turns:
        return 0
    return max(0, int(session.meta["decay"]["total_turns"]) - len(session.turns))


FORMAT = Format(NAME, "contextdecay file", recognise, read, suffix=".decay")
