"""Chooses the lines and names of old tool output that later replies are likeliest to need.

The signals come from logistic fits, on real agent sessions, of whether a reply used a line or name that nothing else
in the context held. The odds were then rounded and checked by replay. Nearness to recently used names and lines added
nothing there, so it is not a signal.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from ctxlab.core.strategies.distill.excerpt import Excerpt
from ctxlab.core.text.literals import MIN_LINE
from ctxlab.core.text.tokens import CHARS_PER_TOKEN, text_tokens

LINE_ODDS = 0.8  # of a line, against a name
FILE_ODDS = 3.0  # the output is of a call that names a file
CODE_ODDS = 2.5  # the line is indented or defines something
NOISE_ODDS = 0.15  # hashes, times and test names from logs, which agents rarely write again
LENGTH_POWER = -0.5  # a short output was asked for more exactly, so each of its lines counts for more
LINE_REPEAT_POWER = 0.5  # what has been shown several times tends to be wanted again
NAME_REPEAT_POWER = 0.25
NAME_LIMIT = 120  # characters; anything longer is encoded data

_CODE = re.compile(r"^ *(?:\d+[→\t:])?(?:  |\t)|\b(?:def|class|func|function|type|interface|struct|fn|export)\b")
_NOISE = re.compile(r"^[Tt]est|^\d\w*[.:-]\d|\d[a-f]+\d[a-f]|^\d{5}")
_FILE = re.compile(r"\w\.[a-z]{1,4}\b")


class Output(NamedTuple):
    excerpt: Excerpt
    asked: str  # the call, or the reply, that brought this output


class _Item(NamedTuple):
    density: float  # odds per token
    cost: float
    source: int
    row: int
    name: str | None  # None for the whole line


def choose(sources: Sequence[Output], quota: float, held: Container[str], shown: Counter[str]) -> None:
    """Fill the excerpts with up to `quota` tokens of what `held` lacks. `shown` counts the messages that had each."""
    offered: set[str] = set()

    def fresh(keys: Iterable[str]) -> list[str]:
        found = [key for key in keys if key not in offered and key not in held]
        offered.update(found)
        return found

    def items(number: int) -> Iterator[_Item]:
        excerpt, asked = sources[number]
        odds = len(excerpt.lines) ** LENGTH_POWER * (FILE_ODDS if _FILE.search(asked) else 1)
        counts = Counter(name for names in excerpt.named for name, _ in names)
        for row, (line, exact, names) in enumerate(zip(excerpt.lines, excerpt.exact, excerpt.named, strict=True)):
            line_odds = odds * (CODE_ODDS if _CODE.search(line) else 1)
            listed = 0.0
            for name, literals in names:
                if len(name) <= NAME_LIMIT and (keys := fresh(literals)):
                    repeats = max(1, *(shown[key] for key in keys)) * counts[name]
                    worth = line_odds * repeats**NAME_REPEAT_POWER * (NOISE_ODDS if _NOISE.search(name) else 1)
                    cost = (len(name) + 1) / CHARS_PER_TOKEN
                    listed += cost
                    yield _Item(worth / cost, cost, number, row, name)
            if len(exact) >= MIN_LINE and fresh((exact,)):
                worth = line_odds * LINE_ODDS * max(1, shown[exact]) ** LINE_REPEAT_POWER
                cost = text_tokens(line) + 0.5  # about every other line brings a gap mark
                yield _Item(worth / max(cost - listed, 2), cost, number, row, None)

    # Newest first: of two copies, the newer is the one to keep.
    ranked = sorted((item for n in reversed(range(len(sources))) for item in items(n)), key=lambda item: -item.density)
    taken: dict[tuple[int, int], list[_Item]] = {}
    for item in ranked:
        excerpt, place = sources[item.source].excerpt, (item.source, item.row)
        # A line makes the names already taken from it unnecessary.
        cost = item.cost - (0 if item.name else sum(name.cost for name in taken.get(place, ())))
        if item.row in excerpt.kept or cost > quota:
            continue
        quota -= cost
        if item.name:
            taken.setdefault(place, []).append(item)
        else:
            excerpt.kept.add(item.row)
            taken.pop(place, None)
    for (number, _), names in sorted(taken.items()):
        sources[number].excerpt.names += [item.name for item in names if item.name]
