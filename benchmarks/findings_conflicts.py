"""How often the local judge is right. Run through `benchmarks.findings`. Only likely conflicts count as found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from benchmarks import findings_data as data
from benchmarks.common import print_table
from benchmarks.corpus import corpus
from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.embedding import SentenceTransformerEmbedding
from ctxlab.core.backends.nli import ENGLISH_NLI, NLIModel
from ctxlab.core.conflicts import Conflict, ConflictFinder, ConflictSettings
from ctxlab.core.conflicts.candidates import Index
from ctxlab.core.conflicts.claims import statements_of
from ctxlab.core.conflicts.edits import outdated_claims
from ctxlab.core.conflicts.judge import judge, shortlist
from ctxlab.core.progress import no_progress
from ctxlab.core.providers.chat import read_messages
from ctxlab.delta_prune import DeltaPrune, PruneResult

Places = set[tuple[int, int]]
CODING_MESSAGES = 300  # read of each coding session, to save time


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


def report_removals(cache: Cache, part: str) -> None:
    """A removal is right if it lies in marked text. Those from BEAM are printed, to be read."""
    right = removed = found = plain = 0
    for chat in data.marked_chats(part):
        gone = [claim for claims in outdated_claims(scan(chat.messages, cache).conflicts).values() for claim in claims]
        hits = [
            [mark for mark in chat.outdated if mark[0] == c.source_turn and mark[1] <= c.start and c.end <= mark[2] + 1]
            for c in gone
        ]
        right, removed = right + sum(map(bool, hits)), removed + len(gone)
        found += len({mark for marks in hits for mark in marks if mark[3]})
        plain += sum(mark[3] for mark in chat.outdated)
    print_table(
        ["Removals that are right", "Plainly outdated, removed"], [[_share(right, removed), _share(found, plain)]]
    )
    for long_chat in data.beam(part):
        for conflict in scan(long_chat.messages, cache).conflicts:
            if conflict.sure:
                print(f"Removed from {long_chat.name}: {conflict.summary}")


def _last_is_flagged(messages: Any, cache: Cache) -> bool:
    """A scan's own steps, on the one labelled message: the others' verdicts do not bear on it."""
    said = [statements_of(message, index) for index, message in enumerate(read_messages(messages).messages)]
    statements = [statement for each in said for statement in each]
    index = Index(SentenceTransformerEmbedding(cache=cache), mixed=False, least=None)
    pairs = shortlist(index.pairs(statements, len(statements) - len(said[-1]), no_progress), None)
    verdicts = judge(pairs, NLIModel(ENGLISH_NLI, cache), no_progress)
    return any(verdict.confidence >= ConflictSettings().threshold for verdict in verdicts)


def report_decode(cache: Cache, part: str) -> None:
    outcomes = Counter((_last_is_flagged(case.messages, cache), bool(case.conflicts)) for case in data.decode(part))
    right = outcomes[True, True]
    accuracy = (right + outcomes[False, False]) / outcomes.total()
    shares = _share(right, right + outcomes[True, False]), _share(right, right + outcomes[False, True])
    print_table(["DECODE rows", "Accuracy", "Precision", "Recall"], [[outcomes.total(), f"{accuracy:.3f}", *shares]])


def report_alarms(cache: Cache, part: str) -> None:
    """A finding is read by its first pair. `findings_readings.tsv` says which are real, and the others are printed."""
    sets = {
        "Support (tau-bench)": {name: read_messages(chat).messages for name, chat in data.tau_sessions(part).items()},
        "Long chats (BEAM)": {chat.name: read_messages(chat.messages).messages for chat in data.beam(part)},
        "Coding (corpus)": {s.id: s.messages[:CODING_MESSAGES] for s in corpus(held_out=part == "test")},
    }
    table = []
    for title, sessions in sets.items():
        verdicts: Counter[str] = Counter()
        pairs = 0
        for name, messages in sessions.items():
            report, read = ConflictFinder(cache=cache).scan(messages), data.verdicts(name)
            pairs += len(places(report.conflicts))
            for first in (finding.conflicts[0] for finding in report.findings):
                (place,) = places([first])
                verdicts[read.get(place, "unread")] += 1
                if place not in read:
                    print(f"Unread: {name} {place} {first.confidence:.2f} {first.summary}")
        size, findings = sum(map(len, sessions.values())), verdicts.total()
        rates = [f"{100 * number / size:.2f}" for number in (pairs, findings)]
        table.append([title, len(sessions), size, *rates, _share(verdicts["real"], findings - verdicts["unread"])])
    print_table(["Whole sessions", "Sessions", "Messages", "Pairs per 100", "Findings per 100", "Real"], table)


def report_found(cache: Cache, part: str) -> None:
    results = [(scan(chat.messages, cache), chat.labels) for chat in data.beam(part)]
    likely = [bool(label & places(result.conflicts)) for result, labels in results for label in labels]
    either = [bool(label & places(r.conflicts + r.possible)) for r, labels in results for label in labels]
    print_table(["BEAM's labels found", "With possible"], [[_share(sum(hits), len(hits)) for hits in (likely, either)]])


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
        chunks, gone = sum(map(len, sets)), sum(len(outdated_claims(result.conflicts)) for result in results)
        table.append([name, _share(likely, len(sets)), _share(either, len(sets)), _share(gone, chunks)])
    print_table(["QACC sets", "Flagged", "With possible", "Chunks pruned"], table)
