"""How often the local judge is right. Run through `benchmarks.findings`. Only likely conflicts count as found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from benchmarks import findings_data as data
from benchmarks.common import print_table
from benchmarks.corpus import corpus
from benchmarks.findings_examples import CODING_MESSAGES, message_pairs
from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.nli import SMALL_NLI, NLIModel
from ctxlab.core.conflicts import Conflict, ConflictFinder, ConflictSettings
from ctxlab.core.conflicts.filters import plausible
from ctxlab.core.conflicts.judge import Readers, judge
from ctxlab.core.progress import no_progress
from ctxlab.core.providers.chat import read_messages
from ctxlab.delta_prune import DeltaPrune, PruneResult

Places = set[tuple[int, int]]


def scan(messages: Any, cache: Cache) -> PruneResult:
    return DeltaPrune(strategy="report", cache=cache)(messages)


def places(conflicts: Sequence[Conflict]) -> Places:
    return {(conflict.claim_a.source_turn, conflict.claim_b.source_turn) for conflict in conflicts}


def _share(some: int, total: int) -> str:
    return f"{some / max(total, 1):.2f} ({some}/{total})"


def _scores(found: Sequence[Places], labelled: Sequence[Places]) -> list[str]:
    """Precision and recall."""
    right = sum(len(ours & theirs) for ours, theirs in zip(found, labelled, strict=True))
    return [_share(right, sum(map(len, side))) for side in (found, labelled)]


def report_cases(cache: Cache, part: str) -> None:
    sets = {
        "Practical, English": data.practical(part),
        "Practical, Japanese": data.practical(part, japanese=True),
        "Own chats, English": data.own_chats(part),
    }
    table = []
    for name, cases in sets.items():
        results, labelled = [scan(case.messages, cache) for case in cases], [case.conflicts for case in cases]
        likely = _scores([places(result.conflicts) for result in results], labelled)
        either = _scores([places(result.conflicts + result.possible) for result in results], labelled)
        table.append([name, len(cases), *likely, *either])
    print_table(
        ["By exact pair of messages", "Cases", "Precision", "Recall", "With possible: precision", "Recall"], table
    )


def report_decode(cache: Cache, part: str) -> None:
    readers = Readers(NLIModel(SMALL_NLI, cache), NLIModel(cache=cache), no_progress)
    cases = data.decode(part)
    # A scan's own steps, on the one labelled message: the others' verdicts do not bear on it.
    pairs = [list(message_pairs(read_messages(c.messages).messages, cache, len(c.messages) - 1)) for c in cases]
    verdicts = judge(plausible(pair for each in pairs for pair in each), readers)
    likely = {id(verdict.pair) for verdict in verdicts if verdict.confidence >= ConflictSettings().threshold}
    outcomes = Counter(
        (any(id(pair) in likely for pair in each), bool(case.conflicts))
        for case, each in zip(cases, pairs, strict=True)
    )
    right = outcomes[True, True]
    accuracy = (right + outcomes[False, False]) / outcomes.total()
    shares = _share(right, right + outcomes[True, False]), _share(right, right + outcomes[False, True])
    print_table(["DECODE rows", "Accuracy", "Precision", "Recall"], [[outcomes.total(), f"{accuracy:.3f}", *shares]])


def report_alarms(cache: Cache, part: str) -> None:
    """An alarm is a pair of messages. `findings_readings.tsv` says which are real, and the others are printed."""
    sets = {
        "Support (tau-bench)": {name: read_messages(chat).messages for name, chat in data.tau_sessions(part).items()},
        "Long chats (BEAM)": {chat.name: read_messages(chat.messages).messages for chat in data.beam(part)},
        "Coding (corpus)": {s.id: s.messages[:CODING_MESSAGES] for s in corpus(held_out=part == "test")},
    }
    table = []
    for title, sessions in sets.items():
        verdicts: Counter[str] = Counter()
        for name, messages in sessions.items():
            conflicts, read = ConflictFinder(cache=cache).scan(messages).conflicts, data.verdicts(name)
            verdicts.update(read.get(place, "unread") for place in places(conflicts))
            for conflict in conflicts:
                if not (place := places([conflict])) <= read.keys():
                    print(f"Unread: {name} {place} {conflict.confidence:.2f} {conflict.summary}")
        size, alarms = sum(map(len, sessions.values())), verdicts.total()
        real = _share(verdicts["real"], alarms - verdicts["unread"])
        table.append([title, len(sessions), size, alarms, f"{100 * alarms / size:.2f}", real])
    print_table(["Whole sessions", "Sessions", "Messages", "Alarms", "Per 100 messages", "Real on reading"], table)


def report_found(cache: Cache, part: str) -> None:
    cases = {
        "BEAM's labels that hold up": [(chat.messages, chat.labels) for chat in data.beam(part)],
        "Planted in tau-bench": [(case.messages, [case.conflicts]) for case in data.planted(part)],
    }
    table = []
    for name, chats in cases.items():
        results = [(scan(messages, cache), labels) for messages, labels in chats]
        likely = [bool(label & places(result.conflicts)) for result, labels in results for label in labels]
        either = [bool(label & places(r.conflicts + r.possible)) for r, labels in results for label in labels]
        table.append([name, *(_share(sum(found), len(found)) for found in (likely, either))])
    print_table(["Conflicts far apart", "Found", "With possible"], table)


def report_ramdocs(cache: Cache, part: str) -> None:
    rows = data.half(data.rows("contradictions-ramdocs"), part)
    results = [DeltaPrune(cache=cache).filter_chunks(row["chunks"]) for row in rows]
    labelled = [{(a, b) for a, b in row["conflicts"]} for row in rows]
    likely = _scores([places(result.conflicts) for result in results], labelled)
    either = _scores([places(result.conflicts + result.possible) for result in results], labelled)
    header = ["RAMDocs sets", "Precision by pair", "Recall by pair", "With possible: precision", "Recall"]
    print_table(header, [[len(rows), *likely, *either]])


def report_qacc(cache: Cache, part: str) -> None:
    rows = data.half(data.rows("contradictions-qacc"), part)
    table = []
    for name, has_conflict in (("Clean", False), ("With a conflict", True)):
        sets = [row["chunks"] for row in rows if row["has_conflict"] == has_conflict]
        sets = sets if has_conflict else sets[::2]  # clean sets are six times as many
        results = [DeltaPrune(strategy="prune", cache=cache).filter_chunks(chunks) for chunks in sets]
        likely = sum(result.has_conflicts for result in results)
        either = sum(bool(result.conflicts or result.possible) for result in results)
        chunks, kept = sum(map(len, sets)), sum(len(result.filtered_chunks) for result in results)
        table.append([name, _share(likely, len(sets)), _share(either, len(sets)), _share(chunks - kept, chunks)])
    print_table(["QACC sets", "Flagged", "With possible", "Chunks pruned"], table)
