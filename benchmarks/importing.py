"""How import time compares with parsing, how it grows, and how much memory a large export takes.

The inputs are the reference transcripts, repeated with fresh ids until they reach the size wanted.
"""

from __future__ import annotations

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from benchmarks.common import print_table, reference_data
from ctxlab.storage.importing import Importer
from ctxlab.storage.store import Store

T = TypeVar("T")

MB = 10**6
LOGS = {
    "Claude Code": "claude-code/entire-*/*.jsonl",
    "Codex": "codex/*/*-0.jsonl",
    "pi": "pi/*.jsonl",
    "Fine-tuning rows": "openai-finetune/*.jsonl",
}
_IDS = re.compile(rb'(?:\b[0-9a-f]{4}(?=[0-9a-f]{4}-[0-9a-f]{4}-)|(?<=msg_)\w{4}|(?<=toolu_)\w{4}|(?<="call_)\w{4})')


def copies(data: bytes) -> Iterator[bytes]:
    for number in count():
        yield _IDS.sub(b"%04x" % (number % 16**4), data)


def make_log(path: Path, pattern: str, size: int) -> None:
    files = sorted((reference_data() / "transcripts").glob(pattern))
    data = b"".join(file.read_bytes().rstrip() + b"\n" for file in files)
    lines = (line for copy in copies(data) for line in copy.splitlines(keepends=True))
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(next(lines))


def make_export(path: Path, size: int) -> None:
    found = [json.loads(file.read_bytes()) for file in (reference_data() / "transcripts/chatgpt-export").glob("*.json")]
    conversations = [one for value in found for one in (value if isinstance(value, list) else [value])]
    batches = copies(json.dumps(conversations)[1:-1].encode())
    with path.open("wb") as file:
        file.write(b"[" + next(batches))
        while file.tell() < size:
            file.write(b", " + next(batches))
        file.write(b"]")


def parse(path: Path) -> float:
    """The baseline at its quickest: each record is thrown away at once."""
    start = time.perf_counter()
    with path.open("rb") as file:
        for line in file:
            try:  # noqa: SIM105 - `suppress` would slow the baseline
                json.loads(line)
            except ValueError:
                pass
    return time.perf_counter() - start


def load(path: Path) -> tuple[float, float, int, int]:
    """Seconds to import into a new store, seconds to index, sessions, and peak bytes of memory."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with Store(Path(folder, "store.db")) as store:  # closing it moves the write-ahead log into the file
            Importer(store).paths([path])
        imported = time.perf_counter()
        with Store(Path(folder, "store.db")) as store:
            store.index()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            return imported - start, time.perf_counter() - imported, store.count(), peak


def command(path: Path) -> float:
    """Seconds for all of `ctxlab import`, from starting Python to its exit."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = [sys.executable, "-m", "ctxlab", "import", str(path), "--db", str(Path(folder, "store.db"))]
        start = time.perf_counter()
        subprocess.run(arguments, check=True, capture_output=True)
        return time.perf_counter() - start


def afresh(work: Callable[[Path], T], path: Path) -> T:
    """Run in a new process, so that no run inherits another's memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, path).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log-mb", type=int, default=100)
    parser.add_argument("--export-mb", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many is reported")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.jsonl"), Path(folder, "large.jsonl")
        rows = []
        for name, pattern in LOGS.items():
            make_log(small, pattern, options.log_mb * MB // 10)
            make_log(large, pattern, options.log_mb * MB)
            runs = [
                (afresh(parse, large), command(large), afresh(load, small)[0], *afresh(load, large)[:2])
                for _ in range(options.runs)
            ]
            parsed, commanded, tenth, whole, indexed = map(min, zip(*runs, strict=True))
            against = [f"{seconds:.2f} s ({seconds / parsed:.1f}×)" for seconds in (whole, commanded)]
            rows.append([name, f"{parsed:.2f} s", *against, f"{whole / tenth:.1f}", f"{indexed:.1f} s"])
        header = ["`json.loads`", "Import", "Whole command", "Import ÷ that of a tenth", "Search index, later"]
        print_table([f"Log of {options.log_mb} MB", *header], rows)
        make_export(large, options.export_mb * MB)
        seconds, _, sessions, peak = afresh(load, large)
        row = [f"{options.export_mb:,} MB", f"{sessions:,}", f"{seconds:.0f} s", f"{peak / MB:.0f} MB"]
        print_table(["ChatGPT export", "Sessions", "Import", "Peak memory"], [row])


if __name__ == "__main__":
    main()
