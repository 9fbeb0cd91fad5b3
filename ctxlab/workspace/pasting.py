"""Sessions from what a user pastes or types."""

from __future__ import annotations

import re
import time
from typing import Literal

from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.readers.chunks import read_chunks
from ctxlab.core.identity import session_id
from ctxlab.core.model import Session, new_message

CONTINUED = "+continued"
_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*(?:\{|"[^\n]*"\s*[,\]]))')  # which "[1] ..." and "[Source: x] ..." are not
_BLANK_LINE = re.compile(r"\n\s*\n")


def pasted_sessions(text: str, chunks: bool) -> list[Session]:
    """Chunks are parted by blank lines or, where there are none, by line ends.

    The ids come from the whole text. By their opening alone, a shortened text would pass for an older copy.
    """
    text = text.strip()
    if not text:
        raise FormatError("Paste something first.")
    if chunks and not _JSON.match(text):
        parts = _BLANK_LINE.split(text) if _BLANK_LINE.search(text) else text.split("\n")
        sessions = [read_chunks([part.strip() for part in parts])]
    else:
        report = formats.ReadReport()
        sessions = list(formats.read_text(text, "The pasted text", report))
        if report.skipped:
            raise FormatError(f"{report.skipped[0]} Nothing was checked.")
    return [
        replace(one, id=session_id("pasted", text, one.format, number), meta={**one.meta, "pasted": True})
        for number, one in enumerate(sessions)
    ]


def continued(session: Session, role: Literal["user", "assistant"], text: str) -> Session:
    """A copy with one more message, so that the stored session still matches its file. A copy is not copied again."""
    if not text.strip():
        raise FormatError("Type a message first.")
    if not session.id.endswith(CONTINUED):
        id = f"{session.id}-{time.time_ns():x}{CONTINUED}"
        session = replace(session, id=id, title=f"{session.title} (continued)", meta={**session.meta, "pasted": True})
    if session.format == "chunks":
        message = new_message(f"added-{len(session.messages)}", "user", text)
        if priorities := session.meta.get("priorities"):
            session = replace(session, meta={**session.meta, "priorities": [*priorities, None]})
    else:
        message = new_message(f"added-{len(session.messages)}", role, text, "person" if role == "user" else "model")
    return replace(session, messages=(*session.messages, message))
