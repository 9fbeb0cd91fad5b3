"""What strategies save of coding agents' recorded bills, on owners who had no say in any default.

Run it with `python -m benchmarks.headline [distill] [others] [compact]`.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import ctxlab
from benchmarks.common import print_table
from benchmarks.corpus import corpus, has_usage, is_long, teams
from benchmarks.peers import BUDGET, Bioma, Trim
from ctxlab.core.replay.results import pool
from ctxlab.core.replay.run import Replayer
from ctxlab.core.replay.verdict import evidence
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.text.wording import dollars, percent
from ctxlab.storage.importing import Importer
from ctxlab.storage.store import Store

PEERS = {"bioma-langchain": (Bioma(),), "trim_messages": (Trim(),)}
OTHERS = ("mask:keep=10,step=10", f"window:budget={BUDGET},step=16000", "truncate", *PEERS)
HEADER = ("Logs", "Strategy", "Bill saved", "95% interval", "Over 2% dearer", "Lines kept", "Instructions kept")
DEARER = 0.02  # of a session's bill
LANDING = 0.05  # of its tokens


def replayers(agent: str, bound: bool = False) -> list[Replayer]:
    sessions = [session for session in teams(held_out=True, agent=agent) if has_usage(session)]
    return [Replayer(session, thinking="wait" if bound else "auto") for session in sessions]


def row(logs: str, name: str, found: Sequence[Replayer]) -> list[str]:
    summaries = [replayer.run(PEERS.get(name) or parse_spec(name)).summary for replayer in found]
    total, saved = pool(name, summaries), evidence(summaries)
    assert saved.interval is not None
    print(f"{logs}: {total.turns:,} turns, {dollars(total.bill_usd)}; {name}: {total.invalid_turns} invalid turns")
    return [
        logs,
        f"`{name}`",
        f"{saved.share_of_bill:.1%}",
        "{:.0%} to {:.0%}".format(*saved.interval),
        f"{sum(one.net_saving_usd < -DEARER * one.bill_usd for one in summaries)} of {len(found)}",
        *map(percent, (total.line_recall, total.instructions_kept)),
    ]


def distill() -> None:
    claude_code = replayers("claude-code")
    rows = [
        row("Claude Code", "distill", claude_code),
        row("Claude Code", "distill:clock=false", claude_code),
        row("Claude Code, thinking bound", "distill", replayers("claude-code", bound=True)),
        row("Codex", "distill", replayers("codex")),
    ]
    print_table(HEADER, rows)


def others() -> None:
    claude_code = replayers("claude-code")
    print_table(HEADER, [row("Claude Code", name, claude_code) for name in OTHERS])


def compact() -> None:
    """Where `compact` lands when asked for half, and how long it takes against importing the log."""
    sessions = [session for session in (*teams(held_out=True), *corpus(held_out=True)) if is_long(session)]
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
