"""Writes sessions in any format that can hold them, and never over an existing file."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.formats import registry
from ctxlab.core.formats.export import markdown
from ctxlab.core.formats.io.source import Shape
from ctxlab.core.formats.readers.agents import claude_code
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.model import Session
from ctxlab.core.text.json_values import jsonable


def without_undone(session: Session) -> Session:
    undone: set[int] = set()
    live: list[int] = []
    start = 0
    for compaction in session.compactions:
        if compaction.kept is not None:
            if compaction.undo:
                undone = undone.union(live, range(start, compaction.at)).difference(compaction.kept)
            live, start = list(compaction.kept), compaction.at
    if not undone:
        return session
    places = [0, *accumulate(index not in undone for index in range(len(session.messages)))]
    compactions = tuple(
        replace(one, at=places[one.at], kept=one.kept and tuple(places[i] for i in one.kept if i not in undone))
        for one in session.compactions
    )
    messages = tuple(message for index, message in enumerate(session.messages) if index not in undone)
    return replace(session, messages=messages, compactions=compactions)


FORMATS = (*registry.FORMATS, markdown.FORMAT)
OWNER_ONLY = 0o600  # for every file that we make: transcripts are private, as the agents' own logs are
_SHORT_NAMES = {"openai": "openai-chat", "responses": "openai-responses", "md": "markdown"}
_BY_NAME = {format.name: format for format in FORMATS}


class OneSessionError(FormatError):
    """Several sessions were given for a file that holds one."""


WRITABLE = tuple(format.name for format in FORMATS if format.write or format.convert)
"""Every format that can be written. Some take only a session that was read from them: see `writable`."""


def writable(session: Session) -> list[str]:
    """The formats that this session can be written in, the default first."""
    return list(dict.fromkeys([default_format(session), *(format.name for format in FORMATS if format.convert)]))


def default_format(session: Session) -> str:
    """The session's own format if we write it, or else its provider's."""
    if session.format in _BY_NAME and _BY_NAME[session.format].write:
        return session.format
    return "anthropic" if session.provider == "anthropic" else "openai-chat"


def suffix(format: str, session: Session | Sequence[Session] | None = None) -> str:
    """How a file of this format ends. Given what it will hold, that may be JSONL where it is usually JSON."""
    target, sessions = _format(format), _listed(session)
    return ".jsonl" if sessions and _shape(sessions, target) == "lines" else target.suffix


def write(session: Session | Sequence[Session], format: str | None = None) -> bytes:
    """A file that holds the session, or several. Unedited and in their own format, they equal their source."""
    sessions = _listed(session)
    if not sessions:
        raise FormatError("There is no session to write.")
    sessions = without_inline(sessions, format)
    target = _format(format or default_format(sessions[0]))
    each = [_records(one, target) for one in sessions]
    if len(each) > 1 and any(len(records) != 1 for records in each):
        raise OneSessionError(f"A {target.label} file holds one session, and these are {len(each):,}.")
    records, shape = [record for records in each for record in records], _shape(sessions, target)
    if shape == "text":
        text = "\n\n".join(records)
    elif shape == "lines":
        text = "\n".join([_json(record, separators=(",", ":")) for record in records])
    else:
        text = _json(records[0] if shape == "object" and len(records) == 1 else records, indent=2)
    return f"{text}\n".encode("utf-8", "backslashreplace")  # which spells a lone surrogate as JSON does


def without_inline(sessions: list[Session], format: str | None = None) -> list[Session]:
    """The sessions to write in this format. A Claude Code log holds its inline subagents itself, until it is edited."""
    main = sessions[0]
    if not main.format == _format(format or default_format(main)).name == claude_code.NAME:
        return sessions
    return [one for one in sessions if (one.parent, one.source) != (main.id, main.source)]


def write_file(session: Session | Sequence[Session], path: str | os.PathLike[str], format: str | None = None) -> Path:
    return write_new(path, write(session, format))


def write_new(path: str | os.PathLike[str], data: bytes) -> Path:
    """Write a new file. An existing one is never replaced: an agent may still be appending to it."""
    target = Path(path).expanduser()
    created = False
    try:
        with open(target, "xb", opener=lambda name, flags: os.open(name, flags, OWNER_ONLY)) as file:
            created = True
            file.write(data)
    except FileExistsError:
        raise _taken(target) from None
    except OSError as error:
        if created:
            target.unlink(missing_ok=True)
        raise FormatError(f"{target} cannot be written: {error.strerror}.") from error
    return target


def check_new(path: Path) -> None:
    """Refuse, before any work is done, a name that `write_new` would refuse."""
    if os.path.lexists(path.expanduser()):
        raise _taken(path)


def _taken(path: Path) -> FormatError:
    return FormatError(f"{path} already exists, and an export never replaces a file. Choose another name.")


def _format(name: str) -> Format:
    name = _SHORT_NAMES.get(name, name)
    if name not in WRITABLE:
        raise FormatError(f"Cannot write the format {name!r}. Choose from: {', '.join(WRITABLE)}.")
    return _BY_NAME[name]


def _listed(session: Session | Sequence[Session] | None) -> list[Session]:
    return [session] if isinstance(session, Session) else list(session or ())


def _shape(sessions: list[Session], target: Format) -> Shape:
    own = sessions[0].format == target.name and target.write and target.shape != "lines"
    shape: Shape = sessions[0].meta.get("shape", target.shape) if own else target.shape
    return "lines" if shape == "object" and len(sessions) > 1 else shape


def _records(session: Session, target: Format) -> list[Any]:
    if session.format == target.name and target.write:
        return target.write(session)
    if target.convert is None:
        choices = ", ".join(writable(session))
        raise FormatError(f"Only a session read from {target.label} can be written as that. Choose from: {choices}.")
    return target.convert(without_undone(session))


def _json(value: Any, **layout: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=jsonable, **layout)
