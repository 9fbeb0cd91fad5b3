"""A text taken apart into lines and names, and put back together from the ones that stay."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ctxlab.core.text.literals import MIN_LINE, decoded, forms, literals_in, without_numbering

GAP = "…"
SMALL_GAP = 12  # characters; a closing brace or a blank line reads better than a mark for it, and costs no more
_NAME = re.compile(r"(?:(?<![\w./-])(?:--?|[.~]*/|[.#@$]))?(\w+(?:[./@:-]+\w+)*)", re.ASCII)
_PLAIN_NAME = re.compile(r"[A-Z]{4}|[a-z]-[a-z]")
_PADDING = re.compile(r"^ +(?=\d+[→\t])")


class Excerpt:
    """One output or argument. `kept` and `names` start empty and are filled by whoever chooses."""

    def __init__(self, text: str, unpack: bool) -> None:
        data = decoded(text) if unpack else None
        try:
            lines = text.split("\n") if data is None else list(_flatten(data, "")) or [text]
        except RecursionError:
            lines = [text]
        self.lines = [_PADDING.sub("", line) for line in lines]
        self.exact = [_exact(line) for line in lines]
        self.kept: set[int] = set()
        self.names: list[str] = []

    @cached_property
    def named(self) -> list[list[tuple[str, tuple[str, ...]]]]:
        """Each line's names as they are written, with the literals that each holds."""
        return [list(_names(line)) for line in self.lines]

    def render(self, what: str) -> str:
        """What was cut and the names in it, then the kept lines in order with a mark at each gap."""
        body: list[str] = []
        last, shown = -1, len(self.kept)
        for row in sorted(self.kept):
            skipped = self.lines[last + 1 : row]
            if not skipped or (last >= 0 and sum(len(line.strip()) + 1 for line in skipped) <= SMALL_GAP):
                body += skipped
                shown += len(skipped)
            else:
                body.append(GAP)
            body.append(self.lines[row])
            last = row
        if body and last < len(self.lines) - 1:
            body.append(GAP)
        cut = len(self.lines) - shown
        note = f"{cut} of {len(self.lines)} lines cut" if body else f"{cut} {'line' if cut == 1 else 'lines'} cut"
        names = f". They named: {' '.join(self.names)}" if self.names else ""
        return "\n".join([f"[{what}: {note}{names}]", *body])


def keys_in(text: str) -> set[str]:
    """The literals and lines that a text holds."""
    return literals_in(text).union([line for line in map(_exact, text.split("\n")) if len(line) >= MIN_LINE])


def _exact(line: str) -> str:
    """A line less its number and indentation. With a diff's sign or grep's prefix it is another line to quote."""
    return without_numbering(line).strip() if len(line) >= MIN_LINE else ""


def _names(line: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    for match in _NAME.finditer(without_numbering(line)):
        token = match[1]
        if literals := forms(token):
            yield match[0], literals
        elif _PLAIN_NAME.search(token) or match[0][:2] == "--":  # a constant, a hyphenated name or a flag
            yield match[0], (token,)


def _flatten(value: Any, path: str) -> Iterator[str]:
    """JSON as lines that each make sense alone: an object's plain fields share one, and long text keeps its own."""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    plain: list[str] = []
    nested: list[str] = []
    for key, item in items:
        if isinstance(item, dict | list) and item:
            nested += _flatten(item, f"{path}.{key}" if path else str(key))
        elif isinstance(item, str) and "\n" in item:
            nested += item.split("\n")
        else:
            plain.append(f"{key}={item}" if isinstance(value, dict) else str(item))
    if plain:
        yield f"{path}{': ' if path else ''}{', '.join(plain)}"
    yield from nested
