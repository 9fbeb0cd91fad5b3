"""A text taken apart into lines and names, and put back together from the ones that stay."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ctxlab.core.text.literals import MIN_LINE, decoded, forms, literals_in, without_numbering

GAP = "…"
SMALL_GAP = 12  # characters; a closing brace or a blank line reads better than a mark for it, and costs no more
NAME_LIMIT = 120  # characters; anything longer is encoded data
_NAME = re.compile(r"((?:(?<![\w./-])(?:--?|[.~]*+/|[.#@$]))?(\w++(?:[./@:-]++\w++)*+))", re.ASCII)
_PADDING = re.compile(r"^ +(?=\d+[→\t])")


class Name(NamedTuple):
    written: str
    literals: tuple[str, ...]
    rows: list[int]


class Excerpt:
    """One output or argument."""

    def __init__(self, text: str, unpack: bool) -> None:
        data = decoded(text) if unpack else None
        try:
            lines = text.split("\n") if data is None else list(_flatten(data, "")) or [text]
        except RecursionError:
            lines = [text]
        self.lines = [_PADDING.sub("", line) for line in lines]
        self.plain = [without_numbering(line) for line in lines]
        self.exact = [line.strip() for line in self.plain]  # with a diff's sign or grep's prefix it is another line

    @cached_property
    def names(self) -> list[Name]:
        """Each once, in the order of first mention."""
        found: dict[str, Name | None] = {}  # None for a plain word
        for row, line in enumerate(self.exact):
            for written, token in _NAME.findall(line):
                if token not in found:
                    literals = forms(token) if len(token) <= NAME_LIMIT else ()
                    found[token] = Name(written, literals, [row]) if literals else None
                elif name := found[token]:
                    name.rows.append(row)
        return list(filter(None, found.values()))

    @cached_property
    def keys(self) -> set[str]:
        lines = {line for line in self.exact if len(line) >= MIN_LINE}
        return lines.union(*[name.literals for name in self.names])

    def render(self, what: str, rows: Collection[int], names: Sequence[str], whereabouts: str) -> str:
        """A note on what was cut, then the kept lines in order with a mark at each gap."""
        body: list[str] = []
        last, shown = -1, len(rows)
        for row in sorted(rows):
            skipped = self.lines[last + 1 : row]
            if not skipped or (last >= 0 and sum(map(len, self.exact[last + 1 : row])) + len(skipped) <= SMALL_GAP):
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
        named = f". They named: {' '.join(names)}" if names else ""
        return "\n".join([f"[{what}: {note}, {whereabouts}{named}]", *body])


def keys_in(text: str) -> set[str]:
    """The literals and lines that a text holds."""
    lines = map(str.strip, without_numbering(text).split("\n"))
    return literals_in(text).union([line for line in lines if len(line) >= MIN_LINE])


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
