"""Searches strategies and parameters over a user's sessions."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from msgspec import Struct

from ctxlab.core.errors import SpecError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.pruning.strategy import format_spec
from ctxlab.core.replay.comparison import Failure
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.results import Summary
from ctxlab.core.replay.verdict import RECALL_FLOOR, describe, keeps_enough
from ctxlab.core.strategies.parameters import parameters
from ctxlab.core.strategies.registry import strategies
from ctxlab.core.strategies.spec import build_strategy
from ctxlab.core.text.keys import text_key

HOLD_OUT_FROM = 6  # sessions; with fewer, a third would be too few to say anything
CHAINS = ("dedupe+mask:keep=10,step=10", "truncate:max_tokens=2000+distill")
# A budget is in estimated tokens and a ceiling in calibrated ones, which are up to three times as many.
BUDGET_SHARES = (1.0, 0.8, 0.65, 0.5, 0.35, 0.2)


class Goal(Struct, frozen=True):
    min_recall: float | None = None  # of literals, lines and instructions, each
    max_tokens: int | None = None  # in any one turn

    def __post_init__(self) -> None:
        if self.min_recall is not None and not 0 <= self.min_recall <= 1:
            raise SpecError(f"The recall floor is a share between 0 and 1, such as 0.98, not {self.min_recall}.")
        if self.max_tokens is not None and self.max_tokens < 1:
            raise SpecError(f"The token ceiling must be 1 or more, not {self.max_tokens}.")

    def met_by(self, summary: Summary) -> bool:
        return keeps_enough(summary, self.min_recall or 0) and summary.peak_tokens <= (
            self.max_tokens or summary.peak_tokens
        )

    def __str__(self) -> str:
        floor = [] if self.min_recall is None else [f"a recall of {self.min_recall * 100:g}% or more"]
        return " and ".join(floor + ([f"at most {self.max_tokens:,} tokens a turn"] if self.max_tokens else []))


class Tuning(Struct, frozen=True):
    goal: Goal
    recommended: Summary | None  # on the sessions tuned on
    held_out: Summary | None  # the same spec on the others
    frontier: tuple[Summary, ...]  # no other candidate is both cheaper and better at recall
    candidates: tuple[Summary, ...]
    failures: tuple[Failure, ...]

    @property
    def advice(self) -> str:
        if self.recommended is None:
            least = min((summary.peak_tokens for summary in self.candidates), default=0)
            return f"No spec tried gives {self.goal}. The smallest peak that any reached is {least:,} tokens."
        best = self.recommended
        tuned_on = f"the {best.sessions} sessions" if best.sessions > 1 else "the session"
        text = f"For {self.goal}, use {best.strategy}. On {tuned_on} tuned on, it {describe(best)}."
        if self.held_out is None:
            return f"{text} With fewer than {HOLD_OUT_FROM} sessions none is held out, so expect a little less."
        outcome = "The goal holds there." if self.goal.met_by(self.held_out) else "That misses the goal."
        return f"{text} On {self.held_out.sessions} held-out sessions it {describe(self.held_out)}. {outcome}"


def candidates(goal: Goal) -> list[str]:
    """Every combination of the values that the strategies declare, and budgets that fit the goal."""
    specs = []
    for name, strategy in strategies().items():
        declared = parameters(strategy)
        if strategy.needs_model or any(field.is_required() for field in strategy.model_fields.values()):
            continue
        tuned = [parameter for parameter in declared if parameter.tune]
        for values in product(*(parameter.tune for parameter in tuned)):
            given = {p.name: value for p, value in zip(tuned, values, strict=True) if value != p.default}
            specs.append(format_spec([build_strategy(name, given)]))
    for share in BUDGET_SHARES if goal.max_tokens else ():
        budget = max(1, int((goal.max_tokens or 0) * share))
        specs += [
            f"distill:budget={budget}",
            f"window:budget={budget},step={budget // 4}",
            f"relevance:budget={budget}",
        ]
    return list(dict.fromkeys([*specs, *CHAINS]))


def frontier(summaries: Sequence[Summary]) -> list[Summary]:
    found: list[Summary] = []
    for summary in sorted(summaries, key=lambda summary: (summary.cost_usd, -_kept(summary), len(summary.strategy))):
        if not found or _kept(summary) > _kept(found[-1]):
            found.append(summary)
    return found


def tune(sessions: Sequence[Session], goal: Goal, runner: Runner, progress: Progress = no_progress) -> Tuning:
    if goal.min_recall is None and goal.max_tokens is None:
        goal = Goal(RECALL_FLOOR)
    # The split goes by id, so it is the same in every run and owes nothing to the results.
    usable = sorted((session for session in sessions if session.turns), key=lambda session: text_key(session.id))
    if not usable:
        raise SpecError("None of these sessions holds a reply, so there is nothing to tune on.")
    held = usable[: len(usable) // 3] if len(usable) >= HOLD_OUT_FROM else []
    tried = runner.compare(usable[len(held) :], candidates(goal), progress, detail=False)
    fitting = [summary for summary in tried.summaries if goal.met_by(summary)]
    best = min(
        fitting,
        key=lambda s: (-_kept(s) if goal.min_recall is None else 0, s.cost_usd, s.strategy != "none", len(s.strategy)),
        default=None,
    )
    check = runner.compare(held, [best.strategy], progress, detail=False) if best and held else None
    return Tuning(
        goal,
        best,
        check.summaries[0] if check and check.summaries else None,
        tuple(frontier(tried.summaries)),
        tried.summaries,
        tried.failures + (check.failures if check else ()),
    )


def _kept(summary: Summary) -> float:
    return 1.0 if summary.recall is None else summary.recall
