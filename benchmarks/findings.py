"""Every contradiction and drift figure, with default settings: python -m benchmarks.findings"""

from __future__ import annotations

import argparse
from contextlib import suppress
from pathlib import Path

from benchmarks import findings_conflicts as conflicts
from benchmarks import findings_drift as drift
from benchmarks.common import reference_data
from benchmarks.findings_speed import report_growth
from ctxlab.core.backends.cache import MemoryCache
from ctxlab.storage.store import Store

SECTIONS = {
    "cases": conflicts.report_cases,
    "removals": conflicts.report_removals,
    "decode": conflicts.report_decode,
    "alarms": conflicts.report_alarms,
    "found": conflicts.report_found,
    "ramdocs": conflicts.report_ramdocs,
    "qacc": conflicts.report_qacc,
    "onsets": lambda cache, part: drift.report_onsets(cache),
    "tiage": lambda cache, part: drift.report_tiage(cache),
    "growth": lambda cache, part: report_growth(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--cache", type=Path, help="a file that keeps model outputs between runs; timings never use it")
    parser.add_argument("--part", choices=("fit", "test"), default="test", help="of the data on contradictions")
    options = parser.parse_args()
    reference_data()
    cache = Store(options.cache).cache if options.cache else MemoryCache()
    for name in options.only:
        with suppress(SystemExit):  # a section without its data says so, and the others still run
            SECTIONS[name](cache, options.part)


if __name__ == "__main__":
    main()
