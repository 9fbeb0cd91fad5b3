"""Several strategies over one session or many. All of it round-trips through JSON, so that it can be saved."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.billing.bill import CacheBreak
from ctxlab.core.facts import is_chat
from ctxlab.core.model import Session
from ctxlab.core.replay.results import Miss, PinSuggestion, QuestionResult, Replay, Summary, pool
from ctxlab.core.text.literals import shown_texts
from ctxlab.core.text.secrets import masked, masked_piece, secrets_in
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.text.wording import count

AGENT_SPECS = ("none", "distill", "mask:keep=10,step=10", "window:budget=32000")
CHAT_SHARE = 0.25  # of a typical chat: a budget that is cut to this size shows how strategies differ
CHAT_BUDGETS = (250, 500, 1_000, 2_000, 4_000, 8_000)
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
    answers: tuple[QuestionResult, ...] = ()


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
        """The sessions' titles, by id."""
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
        text = f"{count(first.sessions, 'session')} and {count(first.turns, 'turn')}, priced as {priced}."
        if first.simulated_sessions:
            guessed = count(first.simulated_sessions, "session")
            return f"{text} The bill of {guessed} is an estimate, for lack of usage or a price."
        return f"{text} Costs start from the recorded bill." if first.recorded_cost_usd else text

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


def usual_specs(sessions: Sequence[Session]) -> tuple[str, ...]:
    """The strategies to compare unless the user names others. Chats get theirs, at one budget that suits their size."""
    if not all_chats(sessions):
        return AGENT_SPECS
    typical = median(sum(map(message_tokens, session.history())) for session in sessions)
    budget = min(CHAT_BUDGETS, key=lambda budget: abs(budget - CHAT_SHARE * typical))
    return "none", *(f"{name}:budget={budget}" for name in ("memory", "relevance", "window"))


def all_chats(sessions: Sequence[Session]) -> bool:
    return bool(sessions) and all(is_chat(session.messages) for session in sessions)


def outcome_of(replay: Replay, session: Session, detail: bool) -> Outcome:
    """Outcomes go into reports, so the secrets in what they quote are masked."""
    outcome = Outcome(replay.session_id, masked(session.title), replay.summary, replay.models)
    if not detail:
        return outcome

    @cache
    def secrets(index: int) -> set[str]:
        message = session.messages[index]
        return secrets_in(
            "\n".join(
                [*shown_texts(message), *(c.arguments for c in message.calls), *(r.text for r in message.results)]
            )
        )

    return replace(
        outcome,
        tokens=tuple(turn.tokens for turn in replay.turns),
        costs=tuple(turn.cost_usd for turn in replay.turns),
        cache_breaks=tuple(turn.cache_break for turn in replay.turns),
        misses=tuple(
            replace(m, need=masked_piece(m.need, secrets(m.index)), reason=masked(m.reason))
            for m in replay.misses[:MISSES_KEPT]
        ),
        pins=tuple(
            replace(pin, examples=tuple(masked_piece(example, secrets(pin.index)) for example in pin.examples))
            for pin in replay.pin_suggestions()
        ),
        answers=tuple(
            replace(answer, question=masked(answer.question), lost=tuple(map(masked, answer.lost)))
            for answer in replay.answers
        ),
    )


def figures_only(comparison: Comparison) -> Comparison:
    """The comparison with no text from any transcript: sessions are numbered, and losses are only counted."""
    ids = dict.fromkeys([*comparison.sessions, *(failure.session_id for failure in comparison.failures)])
    names = {id: f"Session {number}" for number, id in enumerate(ids, 1)}

    def bare(summary: Summary) -> Summary:
        return replace(summary, notes=tuple(note for note in summary.notes if not note.startswith("Turn ")))

    return Comparison(
        tuple(map(bare, comparison.summaries)),
        tuple(
            replace(
                o,
                session_id=names[o.session_id],
                title=names[o.session_id],
                summary=bare(o.summary),
                misses=(),
                pins=(),
                answers=(),
            )
            for o in comparison.outcomes
        ),
        tuple(
            Failure(names[f.session_id], names[f.session_id], f.strategy, "it could not be replayed")
            for f in comparison.failures
        ),
    )


def gather(specs: Sequence[str], outcomes: Sequence[Outcome], failures: Sequence[Failure]) -> Comparison:
    """Pool the outcomes. To be fair, a session counts only if every strategy that works at all has scored it."""
    working = {outcome.summary.strategy for outcome in outcomes}
    partial = {failure.session_id for failure in failures if failure.strategy in working}
    complete = [outcome for outcome in outcomes if outcome.session_id not in partial]
    by_spec = {spec: [outcome.summary for outcome in complete if outcome.summary.strategy == spec] for spec in specs}
    return Comparison(
        tuple(pool(spec, found) for spec, found in by_spec.items() if found), tuple(complete), tuple(failures)
    )
