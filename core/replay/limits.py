"""Limits that a comparison must stay within, and its change since a saved one. Both are for CI."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.replay.results import Summary
from ctxlab.core.text.wording import count, percent

TRACKED = ("relative_net_cost", "relative_cost", "literal_recall", "line_recall", "instructions_kept", "invalid_turns")


class Limits(Struct, frozen=True):
    max_cost: float | None = None  # net, against no pruning
    min_recall: float | None = None  # of literals, lines and instructions, each
    max_invalid_turns: int | None = None

    def __post_init__(self) -> None:
        if self.max_cost is not None and not self.max_cost >= 0:
            raise SpecError(f"The cost limit is a ratio to no pruning, such as 0.8, not {self.max_cost}.")
        if self.min_recall is not None and not 0 <= self.min_recall <= 1:
            raise SpecError(f"The recall limit is a share between 0 and 1, such as 0.95, not {self.min_recall}.")

    def broken_by(self, summary: Summary) -> Iterator[str]:
        cost = summary.relative_net_cost
        if self.max_cost is not None and cost is not None and cost > self.max_cost + 1e-9:
            yield f"its net cost is {cost:.3f} times that of no pruning, over the limit of {self.max_cost:g}"
        for name in ("literal_recall", "line_recall", "instructions_kept") if self.min_recall else ():
            if (share := getattr(summary, name)) is not None and share < self.min_recall:
                yield f"{name.replace('_', ' ')} is {percent(share)}, under the limit of {percent(self.min_recall)}"
        if self.max_invalid_turns is not None and summary.invalid_turns > self.max_invalid_turns:
            yield f"it makes {count(summary.invalid_turns, 'invalid turn')}, over the limit of {self.max_invalid_turns}"


def read_baseline(path: Path) -> list[Summary]:
    from charset_normalizer import from_bytes  # PowerShell redirects output as UTF-16

    try:
        text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16"]).best()
        return msgspec.json.decode(str(text), type=list[Summary])
    except OSError as error:
        raise FormatError(f"The baseline {path} cannot be read: {error.strerror}.") from error
    except msgspec.DecodeError as error:
        raise FormatError(f"The baseline {path} is not what `ctxlab compare --json` prints: {error}.") from error


def change(before: Summary, after: Summary) -> dict[str, float | None]:
    """By measure. None where either has no figure."""
    pairs = {name: (getattr(before, name), getattr(after, name)) for name in TRACKED}
    return {name: None if old is None or new is None else new - old for name, (old, new) in pairs.items()}
