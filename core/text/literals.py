"""The literals and lines in a message: what a later reply could quote. Hindsight recall counts these."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ctxlab.core.model import Media, Message, Thinking, ToolCall

MIN_LITERAL = 4  # shorter names, and numbers under three digits, turn up by chance
MIN_LINE = 20  # so do shorter lines, such as `return None`
MAX_REMEMBERED = 120  # characters; a longer token is encoded data, which would stay in memory for the process's life

_TOKEN = re.compile(r"\w+(?:[./@:-]+\w+)*", re.ASCII)
_PIECE = re.compile(r"\w+", re.ASCII)
_WORDY = re.compile(r"\w\w")
_NUMBERING = re.compile(r"^ *\d+(?:[→\t]|:(?!\d))", re.MULTILINE)
_MARKED = re.compile(r"[_\d/@]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w\w\.\w")
# `cat -n` and editor numbering, grep's `path:12:`, then a diff's sign or a quotation mark.
_GUTTER = re.compile(r"\s*(?:\d+(?:[→\t:|]| \||-(?=\s))|[\w./@-]+\.\w+[:-]\d+[:-])?(?:[+>-](?![+-]))?")


def shown_texts(message: Message, thinking: bool = True) -> Iterator[str]:
    """Every text that a message shows the model. JSON is unpacked, so that its escaped line ends count as such."""
    for part in message.parts:
        if isinstance(part, ToolCall):
            yield from unpacked(part.arguments)
        elif not isinstance(part, Media) and (thinking or not isinstance(part, Thinking)):
            yield from unpacked(part.text)


def decoded(text: str) -> Any:
    """The JSON object or array that a text holds, or None."""
    if text[:1] not in ("{", "["):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def unpacked(text: str) -> list[str]:
    """A JSON text's keys and values, or any other text as it is."""
    if (data := decoded(text)) is not None:
        with suppress(RecursionError):
            return list(_values(data))
    return [text]


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            # Keys that are not names (ids, dates) are data. Names belong to the tool's schema.
            if not key.isidentifier() or any(character.isdigit() for character in key):
                yield key
            yield from _values(item)
    elif isinstance(value, list):
        for item in value:
            yield from _values(item)
    elif value is not None:
        yield str(value)


def is_literal(token: str) -> bool:
    """Whether a token is an identifier, path, id or number rather than a word."""
    if token.isdigit():
        return len(token) >= MIN_LITERAL - 1
    return len(token) >= MIN_LITERAL and _MARKED.search(token) is not None


def forms(token: str) -> tuple[str, ...]:
    """The literals that a token holds: itself, the ends of a path, and the names within it."""
    if token.isidentifier() and token.isascii():  # most are, and they would crowd out those that take work
        return (token,) if len(token) >= MIN_LITERAL and _MARKED.search(token) else ()
    return _remembered_forms(token) if len(token) <= MAX_REMEMBERED else _forms(token)


def _forms(token: str) -> tuple[str, ...]:
    found = [token]
    if not token.isalnum():
        path = token.split(":")[0]
        steps = path.split("/")[-8:]
        found += [path, *("/".join(steps[start:]) for start in range(len(steps))), *_PIECE.findall(token)]
    return tuple(form for form in dict.fromkeys(found) if is_literal(form))


_remembered_forms = lru_cache(maxsize=1 << 17)(_forms)


def bare_line(line: str) -> str:
    """A line without its gutter and with its white space collapsed."""
    gutter = _GUTTER.match(line)
    return " ".join(line[gutter.end() if gutter else 0 :].split())


def lines_in(text: str) -> list[str]:
    bare = [bare_line(line) for line in text.split("\n") if len(line) >= MIN_LINE]
    return [line for line in bare if len(line) >= MIN_LINE and _WORDY.search(line)]


def literals_in(text: str) -> set[str]:
    """Every literal that a text holds, in all its forms. Line numbers in a gutter are left out."""
    return {form for token in set(tokens_in(text)) for form in forms(token)}


def tokens_in(text: str) -> list[str]:
    return _TOKEN.findall(without_numbering(text))


def without_numbering(text: str) -> str:
    return _NUMBERING.sub("", text)
