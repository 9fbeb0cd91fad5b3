"""What strategies save of other teams' recorded bills: `python -m benchmarks.headline [distill] [others] [compact]`.

Each Claude Code owner is replayed with trees fitted without that owner. The Codex owner had no say in anything.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import ctxlab
from benchmarks.common import print_table
from benchmarks.corpus import corpus, has_usage, is_long, owner_of, teams
from benchmarks.distill_fit import examples_by_owner, weights
from benchmarks.peers import BUDGET, Bioma, Trim
from ctxlab.core.model import Session
from ctxlab.core.replay.results import Summary, pool
from ctxlab.core.replay.run import Replayer
from ctxlab.core.replay.verdict import evidence
from ctxlab.core.strategies.distill import forest
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.text.wording import dollars, percent
from ctxlab.storage.importing import Importer
from ctxlab.storage.store import Store

PEERS = {"bioma-langchain": (Bioma(),), "trim_messages": (Trim(),)}
OTHERS = ("mask:keep=10,step=10", f"window:budget={BUDGET},step=16000", *PEERS)
ROUTES = (("Claude Code", "distill"), ("Claude Code", "distill:clock=false"), ("Claude Code, bound", "distill"))
HEADER = ("Logs", "Strategy", "Bill saved", "95% interval", "Over 2% dearer", "Lines kept", "Instructions kept")
DEARER = 0.02  # of a session's bill
LANDING = 0.05  # of its tokens


def replayers(sessions: Sequence[Session], bound: bool = False) -> list[Replayer]:
    return [Replayer(session, thinking="wait" if bound else "auto") for session in sessions if has_usage(session)]


def claude_code() -> list[Session]:
    return [*teams(held_out=False, agent="claude-code"), *teams(held_out=True, agent="claude-code")]


def summaries(name: str, found: Sequence[Replayer]) -> list[Summary]:
    return [replayer.run(PEERS.get(name) or parse_spec(name)).summary for replayer in found]


def row(logs: str, name: str, found: Sequence[Summary]) -> list[str]:
    total, saved = pool(name, found), evidence(found)
    print(f"{logs}, {name}: {total.turns:,} turns, {total.invalid_turns} invalid, {dollars(total.bill_usd)}")
    return [
        logs,
        f"`{name}`",
        f"{saved.share_of_bill:.1%}",
        "{:.0%} to {:.0%}".format(*saved.interval) if saved.interval else "",
        f"{sum(one.net_saving_usd < -DEARER * one.bill_usd for one in found)} of {len(found)}",
        *map(percent, (total.line_recall, total.instructions_kept)),
    ]


def distill() -> None:
    sessions, examples, rows = claude_code(), examples_by_owner(), []
    pooled: dict[tuple[str, str], list[Summary]] = {route: [] for route in ROUTES}
    for owner in sorted(set(map(owner_of, sessions))):
        fitted = weights([example for other, found in examples.items() if other != owner for example in found])
        own = [session for session in sessions if owner_of(session) == owner]
        with patch.object(forest, "forests", {kind: forest.Forest(trees) for kind, trees in fitted.items()}.copy):
            for logs, name in ROUTES:
                pooled[logs, name] += (found := summaries(name, replayers(own, bound="bound" in logs)))
                rows.append(row(f"{logs}, {owner}", name, found))
    rows += [row(*route, found) for route, found in pooled.items()]
    rows.append(row("Codex", "distill", summaries("distill", replayers(teams(held_out=True, agent="codex")))))
    print_table(HEADER, rows)


def others() -> None:
    found = replayers(claude_code())
    print_table(HEADER, [row("Claude Code", name, summaries(name, found)) for name in OTHERS])


def compact() -> None:
    """Where `compact` lands when asked for half, and how long it takes against importing the log."""
    sessions = [
        session
        for session in (*teams(held_out=True), *teams(held_out=False), *corpus(held_out=True))
        if is_long(session)
    ]
    landed = floors = lost = 0
    for session in sessions:
        pruned = ctxlab.compact(session, 0.5)
        whole, left = (sum(map(message_tokens, each.history())) for each in (session, pruned.messages))
        landed += abs(left / whole - 0.5) <= LANDING
        floors += left / whole > 0.5 + LANDING and any("floor" in note for note in pruned.audit.notes)
        typed = [[m.typed_text for m in each.history() if m.typed_text] for each in (session, pruned.messages)]
        lost += typed[0] != typed[1]
    print(f"Of {len(sessions)} logs, {landed} land within 5 points, {floors} name their floor, {lost} lose typed text.")
    largest = max(sessions, key=lambda session: sum(map(message_tokens, session.history())))
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder) / "store.db") as store:
        started = time.process_time()
        Importer(store).paths([Path(largest.source)])
        importing = time.process_time() - started
    started = time.process_time()
    tokens = ctxlab.compact(largest, 0.5).audit.tokens_before
    print(
        f"On {tokens:,} tokens it takes {(time.process_time() - started) / importing:.1f} times as long as importing."
    )


if __name__ == "__main__":
    for part in (distill, others, compact):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
