"""Markdown, for people to read. All that a transcript says is fenced, so none of it renders as markup."""

from __future__ import annotations

import re

from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.model import Media, Message, Part, Session, Thinking, ToolCall, ToolResult
from ctxlab.core.providers.blocks import part_text
from ctxlab.core.text.times import iso_time

# It is read in terminals, where these would run as commands or reorder the text.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&$#|~!:@])", r"\\\1", " ".join(text.split()))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _part(part: Part) -> list[str]:
    if isinstance(part, ToolCall):
        return [f"**Call** {_escaped(part.name)}", _fenced(part.arguments)]
    if isinstance(part, ToolResult):
        return ["**Error**" if part.is_error else "**Result**", _fenced(part_text(part))]
    if isinstance(part, Media):
        return [f"*({_escaped(part.kind)})*"]
    if not part.text:
        return []
    return ["**Thinking**", _fenced(part.text)] if isinstance(part, Thinking) else [_fenced(part.text)]


def _heading(message: Message) -> str:
    heading = f"## {message.role.capitalize()}"
    if message.role == "user" and not message.typed:
        heading += f" (from the {message.author})"
    return heading if message.time is None else f"{heading} · {iso_time(message.time)[:19].replace('T', ' ')} UTC"


def convert(session: Session) -> list[str]:
    blocks = [f"# {_escaped(session.title or session.id)}"]
    notes = {
        compaction.at: "*The user undid some turns here.*"
        if compaction.undo
        else "*The app shortened its context here.*"
        for compaction in session.compactions
    }
    for index, message in enumerate(session.messages):
        if index in notes:
            blocks.append(notes[index])
        blocks += [_heading(message), *(block for part in message.parts for block in _part(part))]
    return [_CONTROL.sub("\ufffd", "\n\n".join(blocks))]


FORMAT = Format(
    "markdown", "Markdown", lambda text: False, lambda texts, source: (), convert=convert, shape="text", suffix=".md"
)
