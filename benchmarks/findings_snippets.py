"""Times the check of search snippets against another release: python -m benchmarks.findings_snippets FOLDER

FOLDER holds that release, as `pip install --no-deps --target FOLDER` leaves it.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import findings_data as data
from benchmarks.common import print_table

SETS = 4
# The first calls load the English and the multilingual models, and are not timed.
_TIMED = """
import json, sys, time
from ctxlab import DeltaPrune
sets = json.load(sys.stdin)
DeltaPrune().filter_chunks(["Refunds are accepted within 14 days.", "Refunds are accepted within 30 days."])
DeltaPrune().filter_chunks(["予算は30万円です。", "予算は50万円です。"])
start = time.process_time()
for chunks in sets:
    DeltaPrune().filter_chunks(chunks)
print((time.process_time() - start) / len(sets))
"""


def seconds_a_set(folder: Path, sets: list[list[str]]) -> float:
    environment = os.environ | {"PYTHONPATH": str(folder)}
    command = [sys.executable, "-c", _TIMED]
    return float(subprocess.check_output(command, input=json.dumps(sets), text=True, cwd=folder, env=environment))


def main() -> None:
    sets = [row["chunks"] for row in data.half(data.rows("contradictions-qacc"), "test")[:SETS]]
    theirs, ours = (seconds_a_set(folder.resolve(), sets) for folder in (Path(sys.argv[1]), Path(__file__).parents[1]))
    header = ["QACC sets", "That release, CPU s a set", "This one", "Times as fast"]
    print_table(header, [[len(sets), f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}"]])


if __name__ == "__main__":
    main()
