"""Writes a pruned log as a new session beside its original, where the agent will find it."""

from __future__ import annotations

import json
import shlex
import uuid
from pathlib import Path

from ctxlab.core.errors import FormatError
from ctxlab.core.formats.export.writing import write, write_new
from ctxlab.core.model import Session
from ctxlab.core.text.json_values import Record, as_dict, loads

RESUME = {"claude-code": "claude --resume {id}", "codex": "codex resume {id}", "pi": "pi --session {path}"}
UUID_LENGTH = 36


def fork(session: Session, original: Path) -> tuple[Path, str]:
    """Write the session under a new id. Returns the new file, and the command that resumes it.

    Args:
        session: What was read from `original`, pruned.
        original: The agent's own log. It is only named, never opened.
    """
    if session.format not in RESUME or original.suffix != ".jsonl":
        raise FormatError(
            f"{original}: --fork takes the .jsonl log of Claude Code, Codex or pi, in the agent's folder."
        )
    id = str(uuid.uuid4())
    # Codex and pi put the session's starting time ahead of the id.
    path = original.with_stem(id if session.format == "claude-code" else original.stem[:-UUID_LENGTH] + id)
    records = [loads(line) for line in write(session).splitlines()]
    # Claude Code's running total is the original's, and would be billed twice.
    lines = [json.dumps(_renamed(record, id)) + "\n" for record in records if record.get("type") != "cost-state"]
    write_new(path, "".join(lines).encode())
    return path, RESUME[session.format].format(id=id, path=shlex.quote(str(path)))


def _renamed(record: Record, id: str) -> Record:
    if record.get("type") == "session_meta":
        payload = as_dict(record.get("payload"))
        own = [key for key in ("id", "session_id") if payload.get(key) == payload.get("id") and key in payload]
        return record | {"payload": payload | dict.fromkeys(own, id)}
    keys = ("id",) if record.get("type") == "session" else ("sessionId", "session_id")
    return record | {key: id for key in keys if key in record}
