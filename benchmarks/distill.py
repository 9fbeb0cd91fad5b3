"""`distill` against the first release's, and against itself with hindsight: `python -m benchmarks.distill`.

It needs the repository's history. With `--go` the trees are fitted again on the Go sessions alone, and the Python ones
are scored.
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from unittest.mock import patch

from msgspec.structs import replace

from benchmarks.common import print_table
from benchmarks.corpus import corpus, fitting_sessions, has_usage, is_go, is_long, is_python, plain
from ctxlab.core.billing.prices import Price, Pricing
from ctxlab.core.model import Message, Session
from ctxlab.core.replay.needs import Need
from ctxlab.core.replay.results import Summary, pool
from ctxlab.core.replay.run import Replayer
from ctxlab.core.strategies.distill import cutting, forest
from ctxlab.core.strategies.distill.scoring import LineScorer, Odds
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.literals import bare_line

PLAIN = Pricing(prices={"*": Price(input=1, output=5, cache_read=0.1, cache_write=1.25)}, calibrate=False)
DEARER = 1.02

Run = Callable[[Replayer], Summary]


def by_spec(spec: str) -> Run:
    return lambda replayer: replayer.run(parse_spec(spec)).summary


def hindsight(replayer: Replayer) -> Summary:
    """`distill`, told by the recording which lines and names a later reply takes from each piece."""
    replies = [step.reply for step in replayer.bill.sizes.steps]
    last = {need: reply for reply, needs in zip(replies, replayer.needs.by_turn, strict=True) for need in needs}

    class Knowing(LineScorer):
        def odds(self, sent: Sequence[Message | None]) -> Odds:
            holder, newest = sent[self._piece.index], next(filter(None, reversed(sent)))
            assert holder is not None
            now, excerpt = replayer.indices.get(newest.id, 0), self._piece.excerpt

            def needed(*keys: str) -> float:
                return float(any(last.get(Need(key, holder.id), -1) > now for key in keys))

            left = self.candidates(sent)
            return Odds(
                {row: needed(Need.key_of("line", bare_line(excerpt.lines[row]))) for row in left.rows},
                {number: needed(*excerpt.names[number].literals) for number in left.names},
            )

    with patch.object(cutting, "Appraiser", Knowing):
        return replayer.run(parse_spec("distill")).summary


@contextmanager
def fitted_on(sessions: Sequence[Session]) -> Iterator[None]:
    from benchmarks.distill_fit import weights

    trees = {kind: forest.Forest(fitted) for kind, fitted in weights(sessions).items()}
    with patch.object(forest, "forests", lambda: trees):
        yield


def row(name: str, summaries: Sequence[Summary]) -> list[str]:
    total = pool(name, summaries)

    def both(field: str, show: Callable[[float], str]) -> str:
        values = [value for summary in summaries if (value := getattr(summary, field)) is not None]
        return f"{show(getattr(total, field))} ({show(statistics.median(values))})"

    return [
        name,
        *(both(field, "{:.3f}".format) for field in ("relative_cost", "relative_net_cost")),
        *(both(field, lambda recall: f"{1 - recall:.1%}") for field in ("literal_recall", "line_recall")),
        f"{total.literals_lost:,} / {total.lines_lost:,}",
        f"{total.turns_with_misses:,}",
        str(sum(summary.cost_usd > DEARER * summary.unpruned_cost_usd for summary in summaries)),
    ]


def report(title: str, replayers: Sequence[Replayer], runs: dict[str, Run]) -> None:
    turns = sum(len(replayer.needs.by_turn) for replayer in replayers)
    print(f"{title}: {len(replayers)} sessions, {turns:,} turns. Pooled (median).\n")
    header = (
        "",
        "Cost",
        "Net cost",
        "Literals lost",
        "Lines lost",
        "Literals / lines",
        "Turns with a miss",
        "Over 2% dearer",
    )
    print_table(header, [row(name, [run(replayer) for replayer in replayers]) for name, run in runs.items()])


def score(sessions: Sequence[Session], strengths: Sequence[str]) -> None:
    runs = {"`distill`": by_spec("distill")}
    others = {f"`strength={strength}`": by_spec(f"distill:strength={strength}") for strength in strengths}
    long = [plain(session) for session in sessions if is_long(session)]
    any_prefix = [Replayer(session, replace(PLAIN, model="any-prefix")) for session in long]
    report("Messages only, any prefix cached", any_prefix, {**runs, **others, "With hindsight": hindsight})
    report("Messages only, Anthropic's cache", [Replayer(session, PLAIN) for session in long], runs)
    runs["`clock=false`"] = by_spec("distill:clock=false")
    if billed := [Replayer(session) for session in sessions if has_usage(session)]:
        report("Recorded bills", billed, runs)


def main() -> None:
    if "--go" not in sys.argv:
        score(corpus(held_out=True), ("gentle", "hard"))
        return
    sessions = fitting_sessions()
    with fitted_on(list(filter(is_go, sessions))):
        score(list(filter(is_python, sessions)), ())


if __name__ == "__main__":
    main()
