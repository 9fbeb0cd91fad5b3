"""Several strategies over one session or many. All of it round-trips through JSON, so that it can be saved."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from ctxlab.core.billing.cost import CacheBreak
from ctxlab.core.replay.results import Miss, PinSuggestion, Replay, Summary, pool
from ctxlab.core.text.wording import count

USUAL_SPECS = ("none", "distill", "mask:keep=10,step=10", "window:budget=32000")
MISSES_KEPT = 500  # per session and strategy; the totals count them all


class Outcome(Struct, frozen=True):
    """One strategy on one session."""

    session_id: str
    title: str
    summary: Summary
    models: tuple[str, ...]
    tokens: tuple[int, ...] = ()  # by turn, as are the next two
    costs: tuple[float, ...] = ()
    cache_breaks: tuple[CacheBreak | None, ...] = ()
    misses: tuple[Miss, ...] = ()
    pins: tuple[PinSuggestion, ...] = ()


class Failure(Struct, frozen=True):
    session_id: str
    where: str  # the session's file or title
    strategy: str | None  # None if the session failed whatever the strategy
    cause: str

    def __str__(self) -> str:
        return f"{self.where}{f', with {self.strategy}' if self.strategy else ''}: {self.cause}"


class Comparison(Struct, frozen=True):
    summaries: tuple[Summary, ...]  # pooled, one for each strategy that ran
    outcomes: tuple[Outcome, ...]
    failures: tuple[Failure, ...]

    @property
    def sessions(self) -> dict[str, str]:
        """Titles by id."""
        return {outcome.session_id: outcome.title for outcome in self.outcomes}

    @property
    def largest_first(self) -> list[str]:
        """The sessions' ids, by their unpruned tokens."""
        sizes = {outcome.session_id: outcome.summary.unpruned_tokens for outcome in self.outcomes}
        return sorted(sizes, key=lambda id: -sizes[id])

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for outcome in self.outcomes for model in outcome.models))

    @property
    def scope(self) -> str:
        """What the figures cover, as a sentence."""
        first, models = self.summaries[0], self.models
        priced = ", ".join(models) if len(models) <= 2 else f"{len(models)} models, each turn as its own"
        return f"{count(first.sessions, 'session')} and {count(first.turns, 'turn')}, priced as {priced}."

    def of(self, strategy: str | None = None, session_id: str | None = None) -> list[Outcome]:
        return [
            outcome
            for outcome in self.outcomes
            if strategy in (None, outcome.summary.strategy) and session_id in (None, outcome.session_id)
        ]

    def pin_suggestions(self, strategy: str) -> list[tuple[Outcome, PinSuggestion]]:
        """Over all sessions, the message whose loss caused the most misses first."""
        pins = [(outcome, pin) for outcome in self.of(strategy) for pin in outcome.pins]
        return sorted(pins, key=lambda item: -item[1].misses)

    def median(self, strategy: str, measure: str) -> float | None:
        """A `Summary` field's median over the sessions, since one long session can dominate a pooled figure."""
        values = [value for outcome in self.of(strategy) if (value := getattr(outcome.summary, measure)) is not None]
        return median(values) if values else None


def outcome_of(replay: Replay, title: str, detail: bool) -> Outcome:
    if not detail:
        return Outcome(replay.session_id, title, replay.summary, replay.models)
    turns = replay.turns
    return Outcome(
        replay.session_id,
        title,
        replay.summary,
        replay.models,
        tuple(turn.tokens for turn in turns),
        tuple(turn.cost_usd for turn in turns),
        tuple(turn.cache_break for turn in turns),
        tuple(replay.misses[:MISSES_KEPT]),
        tuple(replay.pin_suggestions()),
    )


def gather(specs: Sequence[str], outcomes: Sequence[Outcome], failures: Sequence[Failure]) -> Comparison:
    """Pool the outcomes. To be fair, a session counts only if every strategy that works at all has scored it."""
    working = {outcome.summary.strategy for outcome in outcomes}
    partial = {failure.session_id for failure in failures if failure.strategy in working}
    level = [outcome for outcome in outcomes if outcome.session_id not in partial]
    by_spec = {spec: [outcome.summary for outcome in level if outcome.summary.strategy == spec] for spec in specs}
    return Comparison(
        tuple(pool(spec, found) for spec, found in by_spec.items() if found), tuple(level), tuple(failures)
    )
