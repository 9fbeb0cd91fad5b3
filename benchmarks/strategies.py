"""How fast our strategies are, against each other and against the peers.

Run it with `python -m benchmarks.strategies [speed] [scaling]`.
"""

from __future__ import annotations

import gc
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from bioma_langchain import BiomaDehydrator

import ctxlab
from benchmarks.common import print_table
from benchmarks.long_session import real_session, repeated
from benchmarks.peers import BUDGET, as_langchain, trim
from ctxlab.core.pruning.inputs import as_session

BASELINE = "mask:keep=10,step=10"
ROUNDS = 5


def _seconds(work: Callable[[], object]) -> float:
    gc.collect()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def speed() -> None:
    session = real_session()
    dicts = session.to_openai()
    objects = [each for message in as_session(dicts).messages for each in as_langchain(message)]
    ends = [index for index, record in enumerate(dicts) if record["role"] == "assistant"]
    assert len(objects) == len(dicts)

    def every_turn(make: Callable[[], Callable[[Any], object]], history: list[Any]) -> None:
        prune = make()
        for end in ends:
            prune(history[:end])

    races: list[tuple[str, str, Callable[[], Callable[[Any], object]]]] = [
        ("apoptosis", "bioma-langchain", lambda: BiomaDehydrator().invoke),
        (f"window:budget={BUDGET}", "trim_messages", lambda: trim),
        ("distill", "trim_messages", lambda: trim),
    ]
    rows = []
    for spec, name, peer in races:
        ours = partial(ctxlab.Pruner, spec)
        times = [
            (
                _seconds(partial(every_turn, ours, dicts)) / len(ends),
                _seconds(partial(every_turn, peer, objects)) / len(ends),
                _seconds(lambda: ours()(dicts)),  # noqa: B023
                _seconds(lambda: peer()(objects)),  # noqa: B023
            )
            for _ in range(ROUNDS)
        ]
        a, b, first, peer_first = (median(column) * 1000 for column in zip(*times, strict=True))
        rows.append(
            [
                f"`{spec}`",
                name,
                f"{a:.3f} ms",
                f"{b:.3f} ms",
                f"{b / a:.1f}×",
                f"{first:.1f} ms",
                f"{peer_first:.1f} ms",
            ]
        )
    print(f"A call before each of {len(ends)} turns, median of {ROUNDS} rounds:\n")
    print_table(
        ["Ours", "Peer", "Our call", "Its call", "Times as fast", "New Pruner, whole history", "Peer, whole history"],
        rows,
    )


def _peak_bytes(work: Callable[[], object]) -> int:
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling() -> None:
    short = real_session().to_openai()
    long = repeated(short, 10 * len(short))
    rows = []
    for spec in ("none", "distill", BASELINE, "apoptosis", f"window:budget={BUDGET}", f"relevance:budget={BUDGET}"):
        runs = [partial(ctxlab.replay, messages, spec) for messages in (short, long)]
        runs[0]()  # loads the price list
        (time_1, time_10) = (min(_seconds(run) for _ in range(2)) for run in runs)
        memory_1, memory_10 = map(_peak_bytes, runs)
        rows.append(
            [
                f"`{spec}`",
                f"{time_1:.2f} s",
                f"{time_10 / time_1:.1f}×",
                f"{memory_1 / 1e6:.0f} MB",
                f"{memory_10 / memory_1:.1f}×",
            ]
        )
    print(f"A scored replay of {len(short):,} messages, and of ten times as many:\n")
    print_table(["Strategy", "Time", "Ten times as long", "Peak memory", "Ten times as long"], rows)


if __name__ == "__main__":
    for part in (speed, scaling):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
