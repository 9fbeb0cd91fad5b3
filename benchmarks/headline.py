"""What each strategy saves of the recorded bill, on sessions that had no say in any default.

`python -m benchmarks.headline` prints it. With `--write` it goes into docs/benchmarks.md and the README.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

from benchmarks.corpus import corpus, has_usage
from benchmarks.peers import BUDGET, Bioma, Trim
from ctxlab.core.replay.results import pool
from ctxlab.core.replay.run import Replayer
from ctxlab.core.replay.verdict import evidence
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.wording import dollars, percent

ROOT = Path(__file__).parents[1]
IN_README = ("distill", "mask:keep=10,step=10", "mask:keep=10", "bioma-langchain", "trim_messages")
OTHERS = ("apoptosis", f"window:budget={BUDGET}", f"window:budget={BUDGET},step=16000", "truncate", "dedupe")
HEADER = (
    "| Strategy | Bill saved, net | 95% interval | Before reading again | Sessions that cost more | Literal recall "
    "| Line recall | Instructions kept | Invalid turns |\n" + "| --- " * 9 + "|"
)
BLOCK = re.compile(r"(?<=<!-- benchmarks.headline -->\n).*?(?=<!-- end -->)", re.DOTALL)


def measure() -> tuple[str, dict[str, str]]:
    """A sentence on the sessions, and a row for each strategy."""
    replayers = [Replayer(session) for session in corpus(held_out=True) if has_usage(session)]
    peers = {"bioma-langchain": (Bioma(),), "trim_messages": (Trim(),)}
    rows = {}
    for name in (*IN_README, *OTHERS):
        summaries = [replayer.run(peers.get(name) or parse_spec(name)).summary for replayer in replayers]
        total, found = pool(name, summaries), evidence(summaries)
        assert found.interval is not None
        cells = [
            f"`{name}`",
            f"{found.share_of_bill:.0%}",
            "{:.0%} to {:.0%}".format(*found.interval),
            f"{(total.unpruned_cost_usd - total.cost_usd) / total.bill_usd:.0%}",
            str(found.sessions_costing_more),
            *map(percent, (total.literal_recall, total.line_recall, total.instructions_kept)),
            percent(total.invalid_turns / total.turns),
        ]
        rows[name] = f"| {' | '.join(cells)} |"
    scope = f"{total.sessions} real coding-agent sessions ({total.turns:,} turns) that had no say in any default"
    return f"On {scope}, with a recorded bill of {dollars(total.bill_usd)}:", rows


def main() -> None:
    sentence, rows = measure()
    for page, names in (("README.md", IN_README), ("docs/benchmarks.md", tuple(rows))):
        block = "\n".join([sentence, "", HEADER, *(rows[name] for name in names), ""])
        if "--write" in sys.argv:
            (ROOT / page).write_text(BLOCK.sub(block, (ROOT / page).read_text("utf-8")), "utf-8")
    print(block)


if __name__ == "__main__":
    main()
