"""Trouble in the corpus: python -m benchmarks.trouble [--sample N]"""

from __future__ import annotations

import argparse
import random
from pathlib import Path

from benchmarks import held_out
from benchmarks.common import print_table
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.text.wording import dollars
from ctxlab.core.trouble import LABELS, find_trouble

SEED = 1226  # of the sample whose reading docs/trouble.md reports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=0, help="also print this many findings, drawn at random")
    size = parser.parse_args().sample
    sessions = held_out.sessions("corpus/*/*.zst", None)
    found = [(session, one) for session in sessions for one in find_trouble(session, Pricing())]
    rows = []
    for kind, label in LABELS.items():
        own = [(session.id, one.cost_usd) for session, one in found if one.kind == kind]
        rows.append((label, len(own), len(dict(own)), dollars(sum(usd for _, usd in own))))
    print_table(("Kind", "Findings", f"Sessions, of {len(sessions)}", "Cost"), rows)
    for session, one in random.Random(SEED).sample(found, min(size, len(found))):
        print(f"{Path(session.source).name}, message {one.index}: {one.explanation}", *one.evidence, sep="\n    ")


if __name__ == "__main__":
    main()
