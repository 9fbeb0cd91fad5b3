"""Our strategies against each other and against the peers: what they cost and lose, and how fast they are.

Run it with `python -m benchmarks.strategies [quality] [speed] [scaling]`.
"""

from __future__ import annotations

import gc
import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

from bioma_langchain import BiomaDehydrator

import ctxlab
from benchmarks.common import print_table, reference_data
from benchmarks.long_session import real_session, repeated
from benchmarks.peers import BUDGET, Bioma, Trim, as_langchain, trim
from ctxlab.core import formats
from ctxlab.core.billing.prices import Price, Pricing
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.replay.results import Summary, pool
from ctxlab.core.replay.run import Replayer
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.text.wording import count, percent

LONG = 24_000  # tokens
SHORTER = 12_000
MIN_TURNS = 6  # a session with fewer is one big request, not an agent's run
BASELINE = "mask:keep=10,step=10"
SPECS = (
    "distill",
    BASELINE,
    "mask:keep=10",
    "apoptosis",
    f"window:budget={BUDGET}",
    f"window:budget={BUDGET},step=16000",
    f"relevance:budget={BUDGET}",
    "truncate",
    "dedupe",
)
# Every session is priced alike, from estimated tokens, so that neither its model nor its pauses weigh on the ratios.
PLAIN = Pricing(
    prices={"*": Price(1, 0.1, 1.25, cache_write_1h=1.25)}, cache_seconds=10**9, min_cached_tokens=0, calibrate=False
)
ROUNDS = 5


def quality() -> None:
    sessions = [s for s in formats.read(reference_data() / "transcripts") if len(s.turns) >= MIN_TURNS]
    sizes = [sum(map(message_tokens, session.messages)) for session in sessions]
    long = [session for session, size in zip(sessions, sizes, strict=True) if size >= LONG]
    shorter = [session for session, size in zip(sessions, sizes, strict=True) if SHORTER <= size < LONG]
    replayers = [Replayer(session, PLAIN) for session in long]
    chains = {spec: parse_spec(spec) for spec in SPECS} | {"bioma-langchain": (Bioma(),), "trim_messages": (Trim(),)}
    rows = []
    for name, chain in chains.items():
        total = pool(name, [replayer.run(chain).summary for replayer in replayers])
        shares = total.literal_recall, total.line_recall, total.instructions_kept, total.invalid_turns / total.turns
        rows.append([f"`{name}`", f"{total.relative_tokens:.2f}", f"{total.relative_cost:.2f}", *map(percent, shares)])
    print(
        f"{count(len(long), 'session')} of {LONG:,} tokens or more, {count(total.turns, 'turn')}, against no pruning:\n"
    )
    print_table(
        ["Strategy", "Tokens", "Cost", "Literal recall", "Line recall", "Instructions kept", "Invalid turns"], rows
    )

    longest = max(long, key=lambda session: len(session.turns))
    groups = {
        "": replayers,
        ", without the longest": [replayer for replayer in replayers if replayer.session is not longest],
        ", recorded usage, prices and pauses": [Replayer(session) for session in long],
        f", {len(shorter)} shorter sessions": [Replayer(session, PLAIN) for session in shorter],
    }
    print(f"`distill` against `{BASELINE}`:\n")
    rows = [row for label, group in groups.items() for row in _against_baseline(label, group)]
    print_table(["", "Cost", "Tokens", "Lost literals", "Lost lines"], rows)


def _against_baseline(label: str, replayers: Sequence[Replayer]) -> list[list[str]]:
    pairs: list[tuple[Summary, Summary]] = [
        (replayer.run(parse_spec("distill")).summary, replayer.run(parse_spec(BASELINE)).summary)
        for replayer in replayers
    ]
    pooled, medians = [f"Pooled{label}"], ["Median"]
    for measure in ("cost_usd", "tokens", "literals_lost", "lines_lost"):
        values = [(getattr(ours, measure), getattr(theirs, measure)) for ours, theirs in pairs]
        ours, theirs = map(sum, zip(*values, strict=True))
        counts = f" ({ours}/{theirs})" if measure.endswith("lost") else ""
        pooled.append(f"{ours / theirs:.2f}{counts}" if theirs else f"n/a{counts}")
        # Where the baseline lost nothing, losing anything counts as the worst ratio and losing nothing as no evidence.
        ratios = [a / b if b else float("inf") for a, b in values if a or b]
        medians.append(f"{median(ratios):.2f}" if ratios else "n/a")
    return [pooled] if label else [pooled, medians]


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
    for part in (quality, speed, scaling):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
