"""A conversation as people paste it: lines that begin "User:" and "Assistant:", or headings that say the same."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_session
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import Message, Role, Session
from ctxlab.core.providers.authors import ROLES
from ctxlab.core.providers.chat import read_message
from ctxlab.core.text.times import as_time

_RUN = re.compile(r"`{3,}|~{3,}")
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}")
LONGEST = 6  # marks in a fence that are told apart; blocks nest no deeper than this allows


class _Fence(NamedTuple):
    line: int
    mark: str
    can_close: bool


def _fence(number: int, line: str) -> _Fence | None:
    """A fence starts its line or, as people type, ends it."""
    runs = list(_RUN.finditer(line))
    if len(runs) % 2 == 0:
        return None
    before, after = line[: runs[-1].start()].strip(), line[runs[-1].end() :].strip()
    if before and (runs[-1][0][0] == "~" or not _LANGUAGE.fullmatch(after)):
        return None
    return _Fence(number, runs[-1][0][:LONGEST], not after)


def code_blocks(lines: Sequence[str], speakers: Sequence[int]) -> list[range]:
    """The lines inside each block. The pairing leaves the fewest fences over, then hides the fewest speakers."""
    fences = [fence for number, line in enumerate(lines) if (fence := _fence(number, line))]
    costs = [(0, 0)] * (len(fences) + 1)  # of the best pairing from each fence on
    closers: dict[int, int] = {}
    nearest: dict[str, int] = {}  # by a mark: the next fence that is at least as long
    for index in reversed(range(len(fences))):
        fence = fences[index]
        costs[index] = costs[index + 1][0] + 1, costs[index + 1][1]
        if (end := nearest.get(fence.mark)) is not None and fences[end].can_close:
            hidden = bisect_right(speakers, fences[end].line) - bisect_left(speakers, fence.line + 1)
            if (paired := (costs[end + 1][0], costs[end + 1][1] + hidden)) <= costs[index]:
                costs[index], closers[index] = paired, end
        nearest |= {fence.mark[:length]: index for length in range(3, len(fence.mark) + 1)}
    blocks, index = [], 0
    while index < len(fences):
        if index in closers:
            blocks.append(range(fences[index].line + 1, fences[closers[index]].line))
        index = closers.get(index, index) + 1
    return blocks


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
