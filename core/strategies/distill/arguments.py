"""Shortens old tool arguments. An agent quotes its own code often, so only lines that stand elsewhere are cut."""

from __future__ import annotations

import json
from collections.abc import Container
from typing import Any

from ctxlab.core.strategies.distill.excerpt import Excerpt, keys_in
from ctxlab.core.text.literals import MIN_LINE, decoded, literals_in

MIN_LENGTH = 160  # characters; a shorter argument is a path or a command, which says what the call did
MAX_LEFT = 0.7  # a cut that leaves more than this share is not worth the harder reading
WHAT = "Shortened after the call, as it repeats other messages"


def shorten_arguments(arguments: str, held: Container[str]) -> str:
    """The arguments less the lines in `held` or in a later argument. JSON keeps its shape."""
    if len(arguments) < MIN_LENGTH:
        return arguments
    data = decoded(arguments)
    seen: set[str] = set()
    if data is None:
        return _shorten(arguments, held, seen)
    try:
        shortened = _walk(data, held, seen)
    except RecursionError:
        return arguments
    return arguments if shortened == data else json.dumps(shortened, ensure_ascii=False)


def _walk(value: Any, held: Container[str], seen: set[str]) -> Any:
    # Last first: an edit's new text follows its old text, and is the one to keep.
    if isinstance(value, dict):
        return dict(reversed([(key, _walk(item, held, seen)) for key, item in reversed(value.items())]))
    if isinstance(value, list):
        return [_walk(item, held, seen) for item in reversed(value)][::-1]
    return _shorten(value, held, seen) if isinstance(value, str) else value


def _shorten(text: str, held: Container[str], seen: set[str]) -> str:
    if len(text) >= MIN_LENGTH and "\n" in text:
        excerpt = Excerpt(text, unpack=False)
        for row, (line, exact) in enumerate(zip(excerpt.lines, excerpt.exact, strict=True)):
            keys = {exact} if len(exact) >= MIN_LINE else set()
            if any(key not in held and key not in seen for key in keys | literals_in(line)):
                excerpt.kept.add(row)
        if len(shorter := excerpt.render(WHAT)) <= MAX_LEFT * len(text):
            text = shorter
    seen.update(keys_in(text))
    return text
