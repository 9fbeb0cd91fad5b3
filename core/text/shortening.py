"""Cuts the middle out of a text."""

from __future__ import annotations

from ctxlab.core.text.tokens import text_tokens

_NOTE_TOKENS = 10  # of the note that says what was cut
_FAILURE_CHARS = 160


def shorten(text: str, max_tokens: int, head: float = 0.6, failure: str = "") -> str:
    """The start and the end of a text, cut at line ends where there are any near, with a note of what is missing.

    `failure` is a line in which the text reports one. The note repeats it if it is cut, lest the rest read as a pass.
    """
    tokens = text_tokens(text)
    if tokens <= max_tokens:
        return text
    failure = failure.partition("\n")[0].strip()[: min(_FAILURE_CHARS, max_tokens)]
    reported = f", which report a FAILURE: {failure}" if failure else ""
    room = max(0, len(text) * (max_tokens - _NOTE_TOKENS - text_tokens(reported)) // tokens)
    start, end = text[: int(room * head)], text[len(text) - (room - int(room * head)) :]
    if (line_end := start.rfind("\n")) > len(start) // 2:
        start = start[:line_end]
    if 0 <= (line_end := end.find("\n")) < len(end) // 2:
        end = end[line_end + 1 :]
    if start and "\ud800" <= start[-1] <= "\udbff":
        start = start[:-1]
    if end and "\udc00" <= end[0] <= "\udfff":
        end = end[1:]
    reported = "" if failure in start or failure in end else reported
    note = f"[... {len(text) - len(start) - len(end):,} characters cut{reported} ...]"
    return "\n".join(filter(None, (start, note, end)))
