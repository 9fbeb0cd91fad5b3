"""Searches strategies and parameters over a user's sessions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from msgspec import Struct

from ctxlab.core.billing.copies import billed_once
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.pruning.strategy import format_spec
from ctxlab.core.replay.comparison import Failure, all_chats
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.results import Summary
from ctxlab.core.replay.verdict import (
    CHAT_FLOOR,
    INSTRUCTION_FLOOR,
    RECALL_FLOOR,
    Evidence,
    best_value,
    evidence,
    keeps_enough,
    saves,
    unmeasured,
    what_it_keeps,
)
from ctxlab.core.strategies.registry import strategies
from ctxlab.core.strategies.spec import build_strategy, parameters
from ctxlab.core.text.keys import text_key
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.text.wording import count, times

HOLD_OUT_FROM = 6  # sessions; with fewer, a third would be too few to say anything
CHAINS = ("dedupe+mask:keep=10,step=10",)
ALWAYS_SCORED = ("none", "distill:strength=gentle", "distill", "distill:strength=hard")
# A budget is in estimated tokens and a ceiling in recorded ones, which are up to three times as many.
BUDGET_SHARES = (1.0, 0.8, 0.65, 0.5, 0.35, 0.2)
CHAT_SHARES = (0.6, 0.4, 0.25, 0.16, 0.08)  # of the largest chat


class Goal(Struct, frozen=True):
    """With neither field, it is the verdict's own."""

    min_recall: float | None = None  # for each of the measures that suit the sessions
    max_tokens: int | None = None  # in any one turn

    def __post_init__(self) -> None:
        if self.min_recall is not None and not 0 <= self.min_recall <= 1:
            raise SpecError(f"The recall floor is a share between 0 and 1, such as 0.98, not {self.min_recall}.")
        if self.max_tokens is not None and self.max_tokens < 1:
            raise SpecError(f"The token ceiling must be 1 or more, not {self.max_tokens}.")

    def met_by(self, summary: Summary) -> bool:
        if self.max_tokens is None:
            return keeps_enough(summary, self.min_recall)
        return keeps_enough(summary, self.min_recall or 0) and summary.peak_tokens <= self.max_tokens

    def __str__(self) -> str:
        floor = [] if self.min_recall is None else [f"a recall of {self.min_recall * 100:g}% or more"]
        ceiling = [f"at most {self.max_tokens:,} tokens a turn"] if self.max_tokens else []
        usual = f"a recall of {RECALL_FLOOR:.0%} or more ({CHAT_FLOOR:.0%} in chats)"
        usual += f", with {INSTRUCTION_FLOOR:.0%} of the instructions"
        return " and ".join(floor + ceiling) or usual


class Tuning(Struct, frozen=True):
    goal: Goal
    recommended: Summary | None  # on the sessions tuned on
    held_out: Summary | None  # the same spec on the others
    frontier: tuple[Summary, ...]  # no other candidate is both cheaper and better at recall
    candidates: tuple[Summary, ...]
    failures: tuple[Failure, ...]
    evidence: Evidence | None = None  # over all the sessions, as a comparison of them gives it
    screened_out: int = 0  # how many more specs were tried, and fell short before any reading again

    @property
    def table(self) -> list[Summary]:
        """The frontier and the recommended spec, which may be off it since it also has to meet the goal."""
        off = [self.recommended] if self.recommended and self.recommended not in self.frontier else []
        return sorted([*self.frontier, *off], key=lambda summary: summary.net_cost_usd)

    @property
    def scope(self) -> str:
        """What `table` covers, as a sentence."""
        specs = count(len(self.candidates) + self.screened_out, "spec")
        tuned = count(self.candidates[0].sessions if self.candidates else 0, "session")
        held = f", with {self.held_out.sessions:,} more held out" if self.held_out else ""
        return f"The frontier of net cost against recall, from {specs} on {tuned}{held}."

    @property
    def doubt(self) -> str | None:
        """Why the spec that did best should not be shipped yet."""
        if self.held_out and not self.goal.met_by(self.held_out):
            return "it misses the goal on the held-out sessions"
        if self.recommended and self.recommended.strategy != "none" and (why := unmeasured(self.recommended)):
            return why
        if self.goal.max_tokens or not self.evidence or not self.recommended or self.recommended.strategy == "none":
            return None  # no saving is claimed
        if self.held_out and not saves(self.held_out):
            return "it saves nothing on the held-out sessions"
        return self.evidence.doubt

    @property
    def advice(self) -> str:
        best, held = self.recommended, self.held_out
        if best is None:
            least = min((summary.peak_tokens for summary in self.candidates), default=0)
            return f"No spec tried gives {self.goal}. The smallest peak that any reached is {least:,} tokens."
        if best.strategy == "none" and not self.doubt:
            return f"Do not prune these sessions: no spec tried gives {self.goal} and saves money."
        text = f"For {self.goal}, use {best.strategy}."
        if self.doubt:
            text = f"The evidence is too thin to choose: {self.doubt}. For {self.goal}, {best.strategy} leads so far."
        text += f" It {self.evidence}."
        if held is None:
            unchecked = f"With fewer than {HOLD_OUT_FROM} sessions none is held out, so expect a little less."
            return f"{text} {what_it_keeps(best)} {unchecked}"
        checked = f"On the {held.sessions} held-out sessions its net cost is {times(held.relative_net_cost)}."
        return f"{text} {checked} {what_it_keeps(held)}"


def candidates(goal: Goal) -> list[str]:
    """Every combination of the values that the strategies declare, and budgets that fit the goal."""
    specs = []
    for name, strategy in strategies().items():
        declared = parameters(strategy)
        if (
            strategy.needs_model
            or strategy.once
            or any(field.is_required() for field in strategy.model_fields.values())
        ):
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


def chat_candidates(goal: Goal, chats: Sequence[Session]) -> list[str]:
    """The strategies that suit chats, at budgets that fit the goal or else the largest chat."""
    largest = max(sum(map(message_tokens, chat.history())) for chat in chats)
    size, shares = (goal.max_tokens, BUDGET_SHARES) if goal.max_tokens else (largest, CHAT_SHARES)
    budgets = [
        max(1, int(share * size)) if goal.max_tokens else max(100, int(round(share * size, -2))) for share in shares
    ]
    forms = "memory:budget={budget}", "relevance:budget={budget}", "window:budget={budget},step={step}"
    return ["none", *dict.fromkeys(form.format(budget=n, step=n // 4) for n in budgets for form in forms)]


def frontier(summaries: Sequence[Summary]) -> list[Summary]:
    found: list[Summary] = []
    for summary in sorted(
        summaries, key=lambda summary: (summary.net_cost_usd, -_kept(summary), len(summary.strategy))
    ):
        if not found or _kept(summary) > _kept(found[-1]):
            found.append(summary)
    return found


def tune(sessions: Sequence[Session], goal: Goal, runner: Runner, progress: Progress = no_progress) -> Tuning:
    # The split goes by id, so it is the same in every run and owes nothing to the results.
    usable = sorted(
        (session for session in billed_once(sessions) if session.turns), key=lambda session: text_key(session.id)
    )
    if not usable:
        raise SpecError("None of these sessions holds a reply, so there is nothing to tune on.")
    held = usable[: len(usable) // 3] if len(usable) >= HOLD_OUT_FROM else []
    specs = chat_candidates(goal, usable) if all_chats(usable) else candidates(goal)
    tuned = usable[len(held) :]
    finalists = specs if all_chats(usable) else _screened(tuned, specs, goal, runner, progress)
    tried = runner.compare(tuned, finalists, progress, detail=False)
    best = _best([summary for summary in tried.summaries if goal.met_by(summary)], tried.summaries, goal)
    check = runner.compare(held, [best.strategy], progress, detail=False) if best and held else None
    outcomes = [*tried.of(best.strategy), *(check.outcomes if check else ())] if best else []
    return Tuning(
        goal,
        best,
        check.summaries[0] if check and check.summaries else None,
        tuple(frontier(tried.summaries)),
        tried.summaries,
        tried.failures + (check.failures if check else ()),
        evidence([outcome.summary for outcome in outcomes]) if outcomes else None,
        len(specs) - len(finalists),
    )


def _screened(
    sessions: Sequence[Session], specs: list[str], goal: Goal, runner: Runner, progress: Progress
) -> list[str]:
    """The specs that are worth the second replay that net cost takes.

    Reading again only adds cost. So a spec is out if it already misses the goal, or another is cheaper and keeps more.
    """
    others = [spec for spec in specs if spec not in ALWAYS_SCORED]
    rough = replace(runner, net=False).compare(sessions, others, progress, detail=False)
    fitting = [summary for summary in rough.summaries if goal.met_by(summary) and (goal.max_tokens or saves(summary))]
    smallest = sorted(rough.summaries, key=lambda summary: summary.peak_tokens)[:1] if goal.max_tokens else []
    chosen = {summary.strategy for summary in frontier(fitting) or smallest} | {
        each.strategy for each in rough.failures
    }
    return [spec for spec in specs if spec in chosen or spec in ALWAYS_SCORED]


def _best(fitting: list[Summary], tried: Sequence[Summary], goal: Goal) -> Summary | None:
    """As the verdict would choose. Under a ceiling alone, recall comes before cost."""
    if not fitting:
        return None
    if goal.max_tokens is None:
        return best_value([s for s in fitting if saves(s)] or [s for s in tried if s.strategy == "none"] or fitting)
    most = max(map(_kept, fitting))
    return best_value([summary for summary in fitting if goal.min_recall is not None or _kept(summary) == most])


def _kept(summary: Summary) -> float:
    return 1.0 if summary.recall is None else summary.recall
