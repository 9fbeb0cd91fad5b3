"""A reused `Pruner("distill")` against the first release's: `python -m benchmarks.distill_speed`."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.long_session import real_session
from benchmarks.released import unpack_release

ROUNDS = 5
# The first pass loads the weights and the price list, and is not counted.
TIMING = """
import json, sys, time, ctxlab
messages = json.load(sys.stdin)
for _ in range(2):
    pruner, seconds = ctxlab.Pruner("distill", model=sys.argv[1]), []
    for end in [index for index, message in enumerate(messages) if message["role"] == "assistant"]:
        history, started = messages[:end], time.perf_counter()
        pruner(history)
        seconds.append(time.perf_counter() - started)
print(json.dumps(seconds))
"""


def timed(folder: Path, messages: str, model: str) -> list[float]:
    """The package in `folder` is the one that is imported."""
    return json.loads(
        subprocess.check_output([sys.executable, "-c", TIMING, model], cwd=folder, input=messages, text=True)
    )


def figures(rounds: tuple[list[float], ...]) -> tuple[float, float]:
    """The mean and the slowest in a hundred, of each call's best time."""
    calls = [1000 * min(times) for times in zip(*rounds, strict=True)]
    return statistics.mean(calls), statistics.quantiles(calls, n=100)[-1]


def main() -> None:
    messages, rows = json.dumps(real_session().to_openai()), []
    with tempfile.TemporaryDirectory() as release:
        unpack_release(Path(release))
        for model in ("claude-sonnet-4-5", "gpt-5.1"):
            folders = Path(release), Path(__file__).parents[1]
            rounds = [[timed(folder, messages, model) for folder in folders] for _ in range(ROUNDS)]
            old, new = map(figures, zip(*rounds, strict=True))
            rows.append([model, *(f"{b:.2f} ms, {b / a:.2f}×" for a, b in zip(old, new, strict=True))])
    print_table(["Model", "Mean call", "Slowest in a hundred"], rows)


if __name__ == "__main__":
    main()
