"""The local judge's cost as a session grows. Run through `benchmarks.findings`."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from benchmarks.common import print_table, reference_data
from ctxlab.core import formats
from ctxlab.core.conflicts import ConflictFinder


def seconds(work: Callable[[], object]) -> float:
    """Processor time, which other work on the machine disturbs less than the clock's."""
    start = time.process_time()
    work()
    return time.process_time() - start


def report_growth() -> None:
    ConflictFinder().scan_chunks(["The port is 80.", "The port is 90."])  # loads the models
    (session,) = formats.read(reference_data() / "transcripts" / "pi" / "large-session.jsonl")
    finder, spent, growth = ConflictFinder(), 0.0, []
    for quarter in range(1, 5):
        history = session.messages[: len(session.messages) * quarter // 4]
        scan = partial(finder.scan, history)
        spent += seconds(scan)
        report = scan()
        counts = len(history), len(report.claims), report.judged_pairs, len(report.conflicts)
        growth.append([*counts, f"{spent:.1f}", f"{1000 * seconds(scan):.2f}"])
    print_table(
        ["Messages of one coding session", "Claims", "Judged pairs", "Alarms", "CPU s so far", "Nothing new, ms"],
        growth,
    )
