"""Our bills against code that shares nothing with ours: `python -m benchmarks.bills [FOLDER]`.

FOLDER has a subfolder each for claude-code, codex and pi. By default it is the data folder's `teams`.
"""

from __future__ import annotations

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.common import print_table, reference_data
from ctxlab.core import formats
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.billing.reconcile import ledgers_of
from ctxlab.core.billing.report import cost_report
from ctxlab.storage.importing import Importer
from ctxlab.storage.store import Store
from ctxlab.workspace.costs import Books
from tests.support import recorded_bills

AGENTS = ("claude-code", "codex", "pi")


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else reference_data("teams")
    paths = [path for agent in AGENTS for path in sorted((folder / agent).rglob("*.jsonl*"))]
    listed, rows, calls, all_tokens = [], [], 0, 0
    for path in paths:
        theirs = recorded_bills.calls(recorded_bills.records(path)).values()
        ours = cost_report(ledgers_of(list(formats.read(path)), Pricing())).total
        tokens, prices = sum(call.counts["input_tokens"] for call in theirs), [call.usd() for call in theirs]
        calls, all_tokens = calls + len(theirs), all_tokens + (tokens == ours.prompt_tokens)
        usd = None if None in prices or ours.estimated_usd else sum(prices)
        if usd:
            listed.append((path, abs(ours.usd / usd - 1)))
        if tokens != ours.prompt_tokens or (usd and listed[-1][1] > 0.01):
            rows.append((path.name, f"{tokens:,}", f"{ours.prompt_tokens:,}", usd, ours.shown_usd))
    print(f"{len(paths)} logs and {calls:,} calls. The prompt tokens are equal in {all_tokens} logs.")
    print(f"Prices are listed for {len(listed)}, of which {sum(error <= 0.01 for _, error in listed)} agree within 1%.")
    print_table(("Differing log", "Their tokens", "Ours", "Their dollars", "Ours"), rows)
    _totals([path for path, _ in listed])


def _totals(paths: list[Path]) -> None:
    """Each file is named after its owner, whose logs come from one repository. So owners stand for projects."""
    once = {}
    for path in paths:
        found = recorded_bills.calls(recorded_bills.records(path))
        once |= {key: (path.name.partition("-")[0], call) for key, call in found.items()}
    by_owner, by_month = defaultdict(float), defaultdict(float)
    for owner, call in once.values():
        by_owner[owner] += call.usd()
        by_month[f"{call.time.astimezone():%Y-%m}"] += call.usd()
    with tempfile.TemporaryDirectory() as temporary, Store(Path(temporary, "bills.db")) as store:
        Importer(store).paths(paths)
        report = Books(store, Pricing()).report()
    months = ((one.name, f"{by_month[one.name]:.2f}", f"{one.usd:.2f}") for one in report.by_month)
    print_table(("Month", "Theirs", "Ours"), months)
    print_table(("Owner", "Theirs"), ((name, f"{by_owner[name]:.2f}") for name in sorted(by_owner, key=by_owner.get)))
    print_table(("Project", "Ours"), ((one.name, f"{one.usd:.2f}") for one in reversed(report.by_project)))


if __name__ == "__main__":
    main()
