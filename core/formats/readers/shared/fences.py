"""Which lines of a pasted conversation are in code blocks. A reply that was cut off leaves its fence open."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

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
