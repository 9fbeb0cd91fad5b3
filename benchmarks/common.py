"""What the benchmarks share."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def reference_data() -> Path:
    """The folder of reference data. Exits with the reason where it is absent."""
    if not DATA.is_dir():
        print("Skipped: the reference data in ../shared/data is absent.", file=sys.stderr)
        raise SystemExit(0)
    return DATA


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |")
    print(flush=True)
