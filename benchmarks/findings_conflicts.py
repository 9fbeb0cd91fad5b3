"""How often the local judge is right. Run through `benchmarks.findings`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from benchmarks import findings_data as data
from benchmarks.common import print_table
from benchmarks.findings_fit import pairs_of
from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.nli import SMALL_NLI, NLIModel
from ctxlab.core.conflicts import Conflict, ConflictSettings
from ctxlab.core.conflicts.judge import judge
from ctxlab.core.formats.wire.chat import read_messages
from ctxlab.core.progress import no_progress
from ctxlab.delta_prune import DeltaPrune

PARTS = ("fit", "test")


def scan(messages: Any, cache: Cache) -> list[Conflict]:
    return DeltaPrune(strategy="report", cache=cache)(messages).conflicts


def pairs(conflicts: Sequence[Conflict]) -> set[tuple[int, int]]:
    return {(conflict.claim_a.source_turn, conflict.claim_b.source_turn) for conflict in conflicts}


def _scores(found: Sequence[set[tuple[int, int]]], labelled: Sequence[set[tuple[int, int]]]) -> list[str]:
    right = sum(len(ours & theirs) for ours, theirs in zip(found, labelled, strict=True))
    return [
        f"{right / max(total, 1):.2f} ({right}/{total})" for total in (sum(map(len, found)), sum(map(len, labelled)))
    ]


def report_cases(cache: Cache) -> None:
    sets = {
        "Practical, English (fit)": data.practical(),
        "Own pairs, English (fit)": data.own_cases(),
        "Own chats, English (fit)": data.own_chats("fit"),
        "Own chats, English (test)": data.own_chats("test"),
        "Own chats, English (second test)": data.own_chats("second"),
        "Practical, Japanese (fit)": data.practical(japanese=True),
        "Own pairs, Japanese (fit)": data.own_cases(japanese=True),
    }
    table = []
    for name, cases in sets.items():
        found = [pairs(scan(case.messages, cache)) for case in cases]
        table.append([name, len(cases), *_scores(found, [case.conflicts for case in cases])])
    print_table(["By exact pair of messages", "Cases", "Precision", "Recall"], table)


def report_decode(cache: Cache) -> None:
    settings = ConflictSettings()
    nli, screen, floor = NLIModel(settings.nli_model, cache), NLIModel(SMALL_NLI, cache), settings.threshold
    table = []
    for part in PARTS:
        cases = data.decode(part)
        outcomes = []
        for case in cases:
            last = len(case.messages) - 1
            # A scan's own steps, on the one labelled message: the others' verdicts do not bear on it.
            candidates = pairs_of(read_messages(case.messages).messages, cache, only=last)
            flagged = any(confidence for _, confidence in judge(candidates, nli, screen, floor, no_progress))
            outcomes.append((flagged, bool(case.conflicts)))
        right = outcomes.count((True, True))
        accuracy = (right + outcomes.count((False, False))) / len(cases)
        shares = (right / sum(side) for side in zip(*outcomes, strict=True))
        table.append([part, len(cases), f"{accuracy:.3f}", *(f"{share:.2f}" for share in shares)])
    print_table(["DECODE", "Rows", "Accuracy", "Precision", "Recall"], table)


def report_alarms(cache: Cache) -> None:
    table = []
    for part in PARTS:
        sessions = data.tau_sessions(part)
        alarms = [(name, conflict) for name, chat in sessions.items() for conflict in scan(chat, cache)]
        for name, conflict in alarms:
            print(f"{name} {conflict.confidence:.2f}: {conflict.summary}")
        size = sum(map(len, sessions.values()))
        plants = [case.conflicts <= pairs(scan(case.messages, cache)) for case in data.planted(part)]
        found = f"{sum(plants) / len(plants):.0%} of {len(plants)}"
        table.append([f"tau-bench ({part})", size, len(alarms), f"{100 * len(alarms) / size:.1f}", found])
    print()
    print_table(["Real sessions", "Messages", "Alarms", "Per 100 messages", "Planted conflicts found"], table)


def report_ramdocs(cache: Cache) -> None:
    rows = data.half(data.rows("contradictions-ramdocs"), "test")
    found = [pairs(DeltaPrune(cache=cache).filter_chunks(row["chunks"]).conflicts) for row in rows]
    labelled = [{(a, b) for a, b in row["conflicts"]} for row in rows]
    right = sum(bool(ours) == bool(theirs) for ours, theirs in zip(found, labelled, strict=True))
    print_table(
        ["RAMDocs sets (test)", "Accuracy by set", "Precision by pair", "Recall by pair"],
        [[len(rows), f"{right / len(rows):.2f}", *_scores(found, labelled)]],
    )
