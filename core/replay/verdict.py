"""Which strategy a comparison recommends, how strong the evidence is, and that in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ctxlab.core.replay.comparison import Comparison
from ctxlab.core.replay.results import Summary
from ctxlab.core.text.wording import count, dollars, percent

LEAST_SESSIONS = 5  # with fewer, even a saving in every one of them is chance more than one time in twenty
NO_CHANGE = 0.005  # a change in cost smaller than this share rounds to none
RESAMPLES = 2000


class Evidence(Struct, frozen=True):
    net_saving_usd: float
    share_of_bill: float  # the bill is input and output, without pruning
    interval: tuple[float, float] | None  # 95%, of that share; None with too few sessions
    sessions: int
    sessions_costing_more: int

    @property
    def doubt(self) -> str | None:
        """Why the saving could be chance, or None if it could not."""
        if self.interval is None:
            return f"a recommendation needs at least {LEAST_SESSIONS} sessions, and this has {self.sessions}"
        return "the sessions disagree too much to rule out a loss" if self.interval[0] <= 0 else None

    def __str__(self) -> str:
        """The rest of a sentence about the strategy."""
        change = "saves" if self.net_saving_usd >= 0 else "loses"
        text = f"{change} {dollars(abs(self.net_saving_usd))} net, or {abs(self.share_of_bill):.1%} of the whole bill"
        if self.interval:
            text += f" (95% interval of the saving: {self.interval[0]:.1%} to {self.interval[1]:.1%})"
        if self.sessions > 1:
            text += f", and {self.sessions_costing_more:,} of {self.sessions:,} sessions would cost more"
        return text


def evidence(sessions: Sequence[Summary]) -> Evidence:
    """The evidence for one strategy, from its summary of each session."""
    savings, bills = [one.net_saving_usd for one in sessions], [one.bill_usd for one in sessions]
    return Evidence(
        net_saving_usd=sum(savings),
        share_of_bill=sum(savings) / sum(bills) if any(bills) else 0.0,
        interval=interval(savings, bills),
        sessions=len(sessions),
        sessions_costing_more=sum(one.net_saving_usd < -NO_CHANGE * one.unpruned_cost_usd for one in sessions),
    )


def interval(parts: Sequence[float], wholes: Sequence[float]) -> tuple[float, float] | None:
    """The 95% bootstrap interval of sum(parts) / sum(wholes). It does not depend on the order of the pairs."""
    pairs = np.array(sorted((part, whole) for part, whole in zip(parts, wholes, strict=True) if whole > 0))
    if len(pairs) < LEAST_SESSIONS:
        return None
    random = np.random.default_rng(0)
    sums = np.array([pairs[random.integers(len(pairs), size=len(pairs))].sum(axis=0) for _ in range(RESAMPLES)])
    low, high = np.quantile(sums[:, 0] / sums[:, 1], [0.025, 0.975])
    return float(low), float(high)


# Net cost prices only the needs that a reply quoted. A strategy that loses many of those loses much else unseen.
RECALL_FLOOR = 0.90
INSTRUCTION_FLOOR = 0.95  # higher, since an agent cannot read an instruction again
CHAT_FLOOR = 0.80  # lower, since this counts all that a chat has said, and not only what a reply went on to use
# With fewer than these, a share of 100% could be luck. There must also be a fact for every second turn, since a chat
# of long explanations has hardly any.
LEAST_FACTS, LEAST_QUESTIONS = 15, 5
SAME_COST = 1.02  # strategies this close to the cheapest are told apart by recall: replayed costs are no finer

CAVEAT = (
    "A replay keeps the recorded replies as they were. The figures say what the model would have been shown, "
    "not what it would have answered."
)


class ComparisonVerdict(NamedTuple):
    best: str | None  # the strategy that leads
    headline: str
    warnings: list[str]
    firm: bool = False  # whether there is evidence enough to act on
    evidence: Evidence | None = None  # for `best`


def recall_floor(summary: Summary) -> float:
    return CHAT_FLOOR if summary.on_chats else RECALL_FLOOR


def unmeasured(summary: Summary) -> str | None:
    """Why these sessions cannot show what a strategy loses, or None if they can."""
    needs = summary.literal_needs + summary.line_needs
    by_facts = summary.facts >= max(LEAST_FACTS, summary.turns / 2)
    # A chat's replies quote too little to go by, so where chats are many, there must be a need for each turn.
    by_needs = not summary.on_chats and needs > (0 if 2 * summary.chats < summary.sessions else summary.turns)
    if summary.questions >= LEAST_QUESTIONS or by_facts or by_needs:
        return None
    found = f"{count(needs, 'need')} and {count(summary.facts, 'fact')} in {count(summary.turns, 'turn')}"
    return f"too little was measured to see a loss ({found}). Give {LEAST_QUESTIONS} or more questions about them"


def keeps_enough(summary: Summary, floor: float | None = None) -> bool:
    """`floor` is for recall and instructions alike. By default each has its own."""
    floors = (recall_floor(summary), INSTRUCTION_FLOOR) if floor is None else (floor, floor)
    shares = zip((summary.recall, summary.instruction_recall), floors, strict=True)
    return not summary.invalid_turns and all(share is None or share >= least for share, least in shares)


def saves(summary: Summary) -> bool:
    return summary.net_saving_usd > NO_CHANGE * summary.unpruned_cost_usd


def best_value(summaries: Sequence[Summary]) -> Summary:
    cheapest = min(summary.net_cost_usd for summary in summaries)
    close = [summary for summary in summaries if summary.net_cost_usd <= cheapest * SAME_COST]
    return min(
        close,
        key=lambda s: (
            s.standing_lost if s.on_chats else s.instructions_lost,
            s.questions_lost,
            s.facts_lost if s.on_chats else s.literals_lost + s.lines_lost,
            s.net_cost_usd,
            s.tokens < s.unpruned_tokens,
            len(s.strategy),
        ),
    )


def evidence_for(comparison: Comparison, spec: str) -> Evidence:
    return evidence([outcome.summary for outcome in comparison.of(spec)])


def what_it_keeps(summary: Summary) -> str:
    shares = summary.recalls
    kept = [f"{percent(shares[what])} of the {what}" for what in ("literals", "lines") if what in shares]
    said = [f"It keeps {' and '.join(kept)} that replies went on to use."] if kept else []
    if summary.questions:
        said.append(f"It could still answer {percent(summary.answerable)} of {count(summary.questions, 'question')}.")
    if summary.facts:
        outdated = f", and {summary.outdated_left:,} of {summary.outdated:,} outdated ones" if summary.outdated else ""
        said.append(f"It keeps {percent(summary.fact_recall)} of {count(summary.facts, 'current fact')}{outdated}.")
    return " ".join(said) or "No reply quoted its history."


def notes(summaries: Sequence[Summary]) -> list[str]:
    """What the replays remarked on. A note on single turns comes once for each strategy, not once a session."""
    found: dict[tuple[str, str], str] = {}
    for summary in summaries:
        for note in summary.notes:
            if note.startswith("Turn "):
                found.setdefault((summary.strategy, note.split(":")[1]), f"{summary.strategy}, t{note[1:]}")
            else:
                found.setdefault(("", note), note)
    return list(found.values())


def verdict(comparison: Comparison) -> ComparisonVerdict:
    summaries = comparison.summaries
    if not summaries:
        return ComparisonVerdict(None, "Nothing could be replayed.", [])
    if any(summary.relative_cost is not None and summary.relative_net_cost is None for summary in summaries):
        return ComparisonVerdict(
            None, "This comparison was saved before costs followed the recorded bill. Run it again.", []
        )
    warnings = [warning for summary in summaries for warning in _warnings(summary)]
    saving = [summary for summary in summaries if saves(summary)]
    safe = [summary for summary in saving if keeps_enough(summary)]
    if not safe:
        return ComparisonVerdict(
            "none", f"Do not prune these sessions: {_why_not(comparison, saving)}", warnings, firm=True
        )
    best = best_value(safe)
    if why := unmeasured(best):
        return ComparisonVerdict(None, f"No verdict on these sessions: {why}.", warnings)
    found = evidence_for(comparison, best.strategy)
    figures = f"{found}. {what_it_keeps(best)}"
    if found.doubt:
        headline = f"The evidence is too thin to choose: {found.doubt}. So far {best.strategy} leads. It {figures}"
        return ComparisonVerdict(best.strategy, headline, warnings, False, found)
    headline = f"Ship {best.strategy}. It {figures}"
    if level := [other.strategy for other in safe if other is not best and not _beats(comparison, best, other)]:
        headline += f" On cost, these sessions cannot tell it from {' or '.join(level)}."
    return ComparisonVerdict(best.strategy, headline, warnings, True, found)


def _beats(comparison: Comparison, best: Summary, other: Summary) -> bool:
    pairs = list(zip(comparison.of(best.strategy), comparison.of(other.strategy), strict=True))
    leads = [theirs.summary.net_cost_usd - ours.summary.net_cost_usd for ours, theirs in pairs]
    found = interval(leads, [ours.summary.bill_usd for ours, _ in pairs])
    return found is not None and found[0] > 0


def _why_not(comparison: Comparison, saving: Sequence[Summary]) -> str:
    if saving:
        counted = next(iter(saving[0].recalls)) if saving[0].on_chats else "needs"
        why = (
            f"every strategy that saves money keeps less than {recall_floor(saving[0]):.0%} of the {counted} or "
            f"{INSTRUCTION_FLOOR:.0%} of the instructions, or makes invalid requests."
        )
        if valid := [summary for summary in saving if not summary.invalid_turns]:
            nearest = max(
                valid, key=lambda s: min(share for share in (s.recall, s.instruction_recall) if share is not None)
            )
            found = evidence_for(comparison, nearest.strategy)
            why += f" The nearest, {nearest.strategy}, {found}. {what_it_keeps(nearest)}"
        return why
    if all(summary.tokens == summary.unpruned_tokens for summary in comparison.summaries):
        return "these strategies find nothing to cut."
    if comparison.summaries[0].on_chats:
        return "no strategy here saves money, since a cached history is cheap to send. Prune only to fit a window."
    return "no strategy here saves money once prompt caching and reading again are counted."


def _warnings(summary: Summary) -> Iterator[str]:
    if (change := (summary.relative_net_cost or 1) - 1) > NO_CHANGE:
        why = [f"its edits break the prompt cache on {summary.cache_breaks:,} of {summary.turns:,} turns"]
        if (again := summary.net_cost_usd - summary.cost_usd) > 0:
            why.append(f"reading again what it cut costs {dollars(again)}")
        if summary.strategy_cost_usd:
            why.append(f"its own model calls cost {dollars(summary.strategy_cost_usd)}")
        yield f"{summary.strategy} costs {change:.0%} more than not pruning, for input: {', and '.join(why)}."
    if summary.invalid_turns:
        yield f"{summary.strategy} makes {summary.invalid_turns:,} requests that a provider would refuse."
    if summary.thinking_dropped:
        yield f"{summary.strategy} keeps {percent(summary.thinking_kept)} of the thinking, which recall cannot see."
    if summary.on_chats and summary.standing_lost:
        yield f"{summary.strategy} loses {count(summary.standing_lost, 'standing instruction')}."
    if not summary.on_chats and summary.instructions_lost:
        yield f"{summary.strategy} keeps only {percent(summary.instructions_kept)} of what a person typed."
