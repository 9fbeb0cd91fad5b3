"""A conversation as people paste it: lines that begin "User:" and "Assistant:", or headings that say the same."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.identity import opening, session_id
from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.io.times import as_time
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.formats.wire.authors import ROLES
from ctxlab.core.formats.wire.chat_reading import read_message
from ctxlab.core.model import Message, Role, Session

NAME = "text"
# These begin ordinary lines too often, as in "Model: gpt-4o", to be taken for speakers.
_SPEAKER = "|".join(name for name in ROLES if name not in ("model", "function", "observation", "developer"))
_COLOUR = r"(?:\x1b\[[0-9;]{0,40}m){0,4}"  # which a terminal's log keeps around a name
_LABEL = re.compile(
    rf"{_COLOUR}[ \t>]{{0,8}}(?:\[(?P<time>[^\]]{{1,40}})\] ?)?"
    rf"(?P<heading>#{{1,4}} )?[*_]{{0,2}}{_COLOUR}(?P<speaker>{_SPEAKER})(?: said)?{_COLOUR}"
    rf"(?:[*_]{{0,2}} ?[:：](?:\*\*|__)?(?: ?\x1b\[0{{0,2}}m)?|(?(heading)[*_]{{0,2}}\s*$|(?!)))",
    re.IGNORECASE | re.ASCII,
)
_FENCE = re.compile(r" {0,3}(```|~~~)")


def _labels(lines: list[str]) -> dict[int, re.Match[str]]:
    """The lines that name a speaker, outside code blocks."""
    labels = {number: label for number, line in enumerate(lines) if (label := _LABEL.match(line))}
    fences = [n for n, line in enumerate(lines) if _FENCE.match(line[labels[n].end() :] if n in labels else line)]
    for start, end in zip(fences[::2], fences[1::2], strict=False):
        for number in range(start + 1, end):
            labels.pop(number, None)
    return labels


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def _role(label: re.Match[str]) -> Role:
    return ROLES[label["speaker"].lower()]


def recognise(text: Any) -> bool:
    labels = _labels(_lines(text.strip()))
    return 0 in labels or {"user", "assistant"} <= set(map(_role, labels.values()))


def _message(index: int, label: re.Match[str], lines: list[str]) -> Message:
    text, role = "\n".join([lines[0][label.end() :], *lines[1:]]).strip(), _role(label)
    message = read_message({"role": "user" if role == "tool" else role, "content": text}, str(index))
    return replace(message, author="tool" if role == "tool" else message.author, time=as_time(label["time"]))


def read(texts: Iterable[Any], source: Source) -> Iterator[Session]:
    lines = _lines(next(iter(texts)))
    labels = _labels(lines)
    starts = list(labels)
    spans = zip(starts, [*starts[1:], len(lines)], strict=True)
    messages = [_message(index, labels[start], lines[start:end]) for index, (start, end) in enumerate(spans)]
    above = [line for line in lines[: starts[0]] if line.strip()]
    if len(above) > 1:
        source.line = 1
        source.skip(f"The {len(above)} lines before the first speaker are not part of any message.")
    title = above[0].strip("# ") if len(above) == 1 else None
    yield make_session(source, NAME, session_id(NAME, source.filename, opening(messages)), messages, title)


FORMAT = Format(NAME, "Plain text", recognise, read, shape="text", suffix=".txt")
