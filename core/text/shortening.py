"""Cuts the middle out of a text."""

from __future__ import annotations

from ctxlab.core.text.tokens import text_tokens

_NOTE_TOKENS = 10  # of the note that says what was cut


def shorten(text: str, max_tokens: int, head: float = 0.6) -> str:
    """The start and the end of a text, cut at line ends where there are any near, with a note of what is missing."""
    tokens = text_tokens(text)
    if tokens <= max_tokens:
        return text
    room = max(0, len(text) * (max_tokens - _NOTE_TOKENS) // tokens)
    start, end = text[: int(room * head)], text[len(text) - (room - int(room * head)) :]
    if (line_end := start.rfind("\n")) > len(start) // 2:
        start = start[:line_end]
    if 0 <= (line_end := end.find("\n")) < len(end) // 2:
        end = end[line_end + 1 :]
    if start and "\ud800" <= start[-1] <= "\udbff":
        start = start[:-1]
    if end and "\udc00" <= end[0] <= "\udfff":
        end = end[1:]
    note = f"[... {len(text) - len(start) - len(end):,} characters cut ...]"
    return "\n".join(filter(None, (start, note, end)))
