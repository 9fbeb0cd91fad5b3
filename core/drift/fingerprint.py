"""contextdecay's fingerprint score, in pieces that a report and a live detector can share."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

WINDOW_SIZE = 5
DEFAULT_THRESHOLD = 0.40  # a score under it is "triggered"

Window = list[dict[str, Any]]
"""The opening messages, as {"role", "content"} dicts."""


class DecayLevel(StrEnum):
    ON_TRACK = "on_track"
    MILD = "mild"
    SIGNIFICANT = "significant"
    SEVERE = "severe"


LEVEL_FLOORS = {DecayLevel.ON_TRACK: 0.55, DecayLevel.MILD: 0.40, DecayLevel.SIGNIFICANT: 0.25}

_MARKUP = (  # in the order that gives contextdecay's results
    (re.compile(r"```.*?```", re.DOTALL), " "),
    (re.compile(r"`[^`]+`"), " "),
    (re.compile(r"^#{1,6}\s+", re.MULTILINE), ""),
    (re.compile(r"\*{1,3}([^*]+)\*{1,3}"), r"\1"),
    (re.compile(r"\|.*\|"), " "),
    (re.compile(r"\[([^\]]+)\]\([^)]+\)"), r"\1"),
)


def level_of(score: float) -> DecayLevel:
    return next((level for level, floor in LEVEL_FLOORS.items() if score >= floor), DecayLevel.SEVERE)


def clean_text(text: str) -> str:
    """What is embedded: the text without code, Markdown marks, link targets or table rows."""
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def similarity(a: ArrayLike, b: ArrayLike) -> float:
    """The cosine of two unit vectors, rounded so that float noise does not take it past 1."""
    return round(float(np.dot(np.asarray(a), np.asarray(b))), 6)


def extend_window(window: Window, last_input: Mapping[str, Any] | None, reply: str) -> Window:
    """The window after one more call. `reply` is the reply's text blocks, joined by spaces."""
    grown = list(window)
    if last_input is not None and last_input not in grown:
        grown.append(dict(last_input))
    if reply.strip():
        grown.append({"role": "assistant", "content": reply.strip()})
    return grown


def is_full(window: Sequence[object]) -> bool:
    """Whether the window is ready to be frozen as the fingerprint."""
    return len(window) >= WINDOW_SIZE


def fingerprint_text(system: object, window: Window) -> str:
    """The text behind the fingerprint. Content that is a list of blocks takes a place and adds no text."""
    lines = [f"System: {system}"] if system else []
    lines += [
        f"{str(message.get('role', 'user')).capitalize()}: {message['content']}"
        for message in window[:WINDOW_SIZE]
        if isinstance(message.get("content"), str)
    ]
    return "\n".join(lines)
