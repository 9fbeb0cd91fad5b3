"""What the benchmarks share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

DATA_VARIABLE = "CTXLAB_BENCHMARK_DATA"


def data_folder() -> Path:
    """Where the download, the benchmarks and the tests all look. Several checkouts can share a copy beside them."""
    root = Path(__file__).resolve().parents[1]
    shared = root.parent / "shared" / "data"
    usual = shared if shared.is_dir() else root / "benchmarks" / "data"
    return Path(os.environ.get(DATA_VARIABLE) or usual).expanduser().absolute()


def reference_data(name: str = "") -> Path:
    """The data folder, or a file or folder in it. Exits with the reason where that is absent."""
    path = data_folder() / name
    if not path.exists():
        advice = f"Run `python -m benchmarks.download`, or name the data folder in {DATA_VARIABLE}."
        if name.startswith("labelled"):
            advice = "The labelled sets cannot be downloaded: see docs/benchmarks.md."
        print(f"Skipped: {path} is absent. {advice}", file=sys.stderr)
        raise SystemExit(0)
    return path


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, ready for the docs."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |")
    print(flush=True)
