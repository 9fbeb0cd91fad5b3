"""A conversation as people paste it: lines that begin "User:" and "Assistant:", or headings that say the same."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.formats.readers.shared.fences import code_blocks
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Message, Role, Session
from ctxlab.core.providers.authors import ROLES
from ctxlab.core.providers.chat_reading import read_message
from ctxlab.core.text.times import as_time

NAME = "text"
# These begin ordinary lines too often, as in "Model: gpt-4o", to be taken for speakers.
_SPEAKER = "|".join(name for name in ROLES if name not in ("model", "function", "observation", "developer"))
_COLOUR = r"(?:\x1b\[[0-9;]{0,40}m){0,4}"  # which a terminal's log keeps around a name
_LABEL = re.compile(
    rf"{_COLOUR}(?P<margin>[ \t>]{{0,8}})(?:\[(?P<time>[^\]]{{1,40}})\] ?)?"
    rf"(?P<heading>#{{1,4}} )?[*_]{{0,2}}{_COLOUR}(?P<speaker>{_SPEAKER})(?: said)?{_COLOUR}"
    rf"(?:[*_]{{0,2}} ?[(\[](?P<aside>[^()\[\]]{{1,60}})[)\]])?"
    rf"(?:[*_]{{0,2}} ?[:：](?:\*\*|__)?(?: ?\x1b\[0{{0,2}}m)?|(?(heading)[*_]{{0,2}}\s*$|(?!)))",
    re.IGNORECASE | re.ASCII,
)
_MODEL = re.compile(r"[A-Za-z][\w./:-]*\d[\w./:-]*")
_SETTING = re.compile(r"[a-z_][\w-]*:(?: \S+)?$")


def _speakers(lines: list[str]) -> dict[int, re.Match[str]]:
    """The lines that name a speaker. The keys of pasted settings do not: they are indented, or among other keys."""
    labels = {number: label for number, line in enumerate(lines) if (label := _LABEL.match(line))}
    opener = next(iter(labels.values()), None)

    def is_key(number: int, label: re.Match[str]) -> bool:
        assert opener is not None
        is_deeper, is_lower = len(label["margin"]) > len(opener["margin"]), label["speaker"].islower()
        if is_deeper and not (label["margin"] == " " and not is_lower):  # one space may be a slip
            return is_lower or label["margin"].count(">") > opener["margin"].count(">") or _role(label) not in indented
        beside = (lines[n] for n in (number - 1, number + 1) if 0 <= n < len(lines) and n not in labels)
        return is_lower and not opener["speaker"].islower() and any(map(_SETTING.match, beside))

    # Where one speaker is always indented, that is the layout.
    roles = {_role(label) for label in labels.values()}
    indented = roles - {_role(one) for one in labels.values() if opener and len(one["margin"]) <= len(opener["margin"])}
    return {number: label for number, label in labels.items() if not is_key(number, label)}


def _labels(lines: list[str], source: Source | None = None) -> dict[int, re.Match[str]]:
    """The lines that name a speaker, outside code blocks."""
    labels = _speakers(lines)
    for block in code_blocks(lines, list(labels)):
        hidden = {_role(labels.pop(number)) for number in block if number in labels}
        if source and {"user", "assistant"} <= hidden:
            source.line = block.start
            source.note("This code block holds a conversation, which was read as text. If it is not, close the block.")
    return labels


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def _role(label: re.Match[str]) -> Role:
    return ROLES[label["speaker"].lower()]


def recognise(text: Any) -> bool:
    lines = _lines(text)
    labels = _labels(lines)
    return next((n for n, line in enumerate(lines) if line.strip()), None) in labels or {"user", "assistant"} <= set(
        map(_role, labels.values())
    )


def _message(index: int, label: re.Match[str], lines: list[str]) -> Message:
    text, role = "\n".join([lines[0][label.end() :], *lines[1:]]).strip(), _role(label)
    message = read_message({"role": "user" if role == "tool" else role, "content": text}, str(index))
    aside = label["aside"] or ""  # a time, or the model's name
    time = as_time(label["time"] or aside)
    model = aside if role == "assistant" and _MODEL.fullmatch(aside) else None
    return replace(message, author="tool" if role == "tool" else message.author, time=time, model=model)


def read(texts: Iterable[Any], source: Source) -> Iterator[Session]:
    lines = _lines(next(iter(texts)))
    labels = _labels(lines, source)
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
