"""What a replay returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.billing.bill import CacheBreak
from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.sizes import Calibration
from ctxlab.core.model import Message
from ctxlab.core.pruning.audit import AuditEdit
from ctxlab.core.replay.needs import NeedKind
from ctxlab.core.text.wording import Certainty, certainty_of


class Miss(Struct, frozen=True):
    """Something that a reply used, or that a person typed, and that the pruned context no longer held."""

    turn: int
    kind: NeedKind | Literal["instruction"]
    need: str
    index: int  # the message that held it
    message_id: str
    by: str  # the strategy whose edit removed it
    reason: str


class QuestionResult(Struct, frozen=True):
    """What a pruned context held for a question that was put to it as the newest message."""

    question: str
    lost: tuple[str, ...]  # of the passages that it needs; it is answerable if there is none
    tokens: int  # of that context, by our estimate
    unpruned_tokens: int


class Change(Struct, frozen=True):
    """From this turn on, `sent` stands in for a message. No edits means that it is back as recorded."""

    index: int
    edits: tuple[AuditEdit, ...]
    sent: tuple[Message, ...]


class Turn(Struct, frozen=True):
    number: int  # from 1
    index: int  # of its reply
    tokens: int
    unpruned_tokens: int
    cache_read: int
    cost_usd: float
    unpruned_cost_usd: float
    cache_break: CacheBreak | None
    literal_needs: int
    line_needs: int
    instructions: int
    instructions_kept: int
    misses: tuple[Miss, ...]  # an instruction is listed only at the turn that loses it
    faults: tuple[str, ...]  # why a provider would refuse this request, apart from the recording's own faults
    recorded_faults: int
    changes: tuple[Change, ...]
    restart: bool  # earlier changes no longer count: the recording compacted its context
    notes: tuple[str, ...]
    net_cost_usd: float = 0.0  # with what it takes to read its misses again
    thinking_tokens: int = 0  # in its unpruned history
    thinking_dropped: int = 0

    def lost(self, kind: str) -> int:
        return sum(miss.kind == kind for miss in self.misses)


class Totals(Struct, frozen=True):
    """Counts that add up over turns and sessions."""

    sessions: int = 0
    turns: int = 0
    tokens: int = 0
    unpruned_tokens: int = 0
    cost_usd: float = 0.0
    unpruned_cost_usd: float = 0.0
    strategy_cost_usd: float = 0.0  # the part of the cost that is the strategy's own model calls
    literal_needs: int = 0
    literals_lost: int = 0
    line_needs: int = 0
    lines_lost: int = 0
    instructions: int = 0
    instructions_lost: int = 0
    invalid_turns: int = 0
    turns_with_recorded_faults: int = 0
    cache_breaks: int = 0  # caused by the strategy's edits
    estimated_sessions: int = 0  # those whose logs have no usage, so that their tokens are estimates
    simulated_sessions: int = 0  # those whose unpruned cost is not a recorded one
    net_cost_usd: float = 0.0
    recorded_cost_usd: float = 0.0  # the input that the logs say was billed
    output_cost_usd: float = 0.0  # of the replies, which is the same under every strategy
    turns_with_misses: int = 0
    extra_calls_usd: float = 0.0  # recorded calls that are no turn, such as compactions; no strategy changes them
    turns_left_out: int = 0  # those without usage, in a log that has it elsewhere
    thinking_tokens: int = 0
    thinking_dropped: int = 0
    # Facts are counted in chats alone, at the last turn.
    chats: int = 0
    facts: int = 0  # current ones
    facts_lost: int = 0
    standing: int = 0  # those of the facts that are standing instructions
    standing_lost: int = 0
    outdated: int = 0
    outdated_left: int = 0
    questions: int = 0
    questions_lost: int = 0


class Summary(Totals, frozen=True, kw_only=True):
    """One strategy's figures. A share is None where there was nothing to measure."""

    strategy: str
    peak_tokens: int
    relative_tokens: float | None
    relative_cost: float | None
    literal_recall: float | None
    line_recall: float | None
    instructions_kept: float | None
    notes: tuple[str, ...]
    relative_net_cost: float | None = None
    certainty: Certainty = "recorded"  # that of the unpruned cost, which every replay starts from
    thinking_kept: float | None = None
    fact_recall: float | None = None
    standing_kept: float | None = None
    outdated_kept: float | None = None  # lower is better
    answerable: float | None = None

    @property
    def bill_usd(self) -> float:
        """The whole bill without pruning: input, output and the calls that are no turn."""
        return self.unpruned_cost_usd + self.output_cost_usd + self.extra_calls_usd

    @property
    def net_saving_usd(self) -> float:
        return self.unpruned_cost_usd - self.net_cost_usd

    @property
    def on_chats(self) -> bool:
        """Whether the measures for chats judge it. A chat's replies quote little, and folding it is no loss as such."""
        return self.chats == self.sessions and bool(self.facts or self.questions)

    @property
    def recalls(self) -> dict[str, float]:
        """The shares that suit these sessions, by what they count. Questions outrank our own extraction of facts."""
        shares = {"questions": self.answerable} if self.questions else {"facts": self.fact_recall}
        if not self.on_chats:
            shares = {"literals": self.literal_recall, "lines": self.line_recall, **shares}
        return {name: share for name, share in shares.items() if share is not None}

    @property
    def recall(self) -> float | None:
        """The lowest of `recalls`."""
        return min(self.recalls.values(), default=None)

    @property
    def instruction_recall(self) -> float | None:
        """In chats, that of the standing instructions. Elsewhere, that of all typed messages."""
        return self.standing_kept if self.on_chats else self.instructions_kept


class PinSuggestion(Struct, frozen=True):
    index: int
    message_id: str
    misses: int
    examples: tuple[str, ...]


class Replay(Struct, frozen=True):
    session_id: str
    turns: tuple[Turn, ...]
    summary: Summary
    calibration: Calibration
    models: tuple[str, ...]  # what the turns were priced as
    recorded_faults: tuple[str, ...]
    answers: tuple[QuestionResult, ...] = ()

    def __repr__(self) -> str:
        return f"Replay({self.session_id!r}, {len(self.turns)} turns, {self.summary!r})"

    @property
    def misses(self) -> list[Miss]:
        return [miss for turn in self.turns for miss in turn.misses]

    def pin_suggestions(self, limit: int = 5) -> list[PinSuggestion]:
        """The messages whose loss caused the most misses."""
        by_message: dict[tuple[int, str], Counter[str]] = {}
        for miss in self.misses:
            by_message.setdefault((miss.index, miss.message_id), Counter())[miss.need] += 1
        worst = sorted(by_message.items(), key=lambda item: -item[1].total())[:limit]
        return [
            PinSuggestion(index, id, needs.total(), tuple(need for need, _ in needs.most_common(3)))
            for (index, id), needs in worst
        ]


def summarise(strategy: str, parts: Sequence[Totals], peak_tokens: int, notes: Iterable[str]) -> Summary:
    """Pool the totals of turns or sessions."""
    counts = {name: sum(getattr(part, name) for part in parts) for name in Totals.__struct_fields__}
    total = Totals(**counts)
    return Summary(
        **counts,
        strategy=strategy,
        peak_tokens=peak_tokens,
        relative_tokens=_share(total.tokens, total.unpruned_tokens),
        relative_cost=_share(total.cost_usd, total.unpruned_cost_usd),
        relative_net_cost=_share(total.net_cost_usd, total.unpruned_cost_usd),
        literal_recall=_share(total.literal_needs - total.literals_lost, total.literal_needs),
        line_recall=_share(total.line_needs - total.lines_lost, total.line_needs),
        instructions_kept=_share(total.instructions - total.instructions_lost, total.instructions),
        notes=tuple(dict.fromkeys([*notes, *_left_out_note(total)])),
        certainty=certainty_of(total.simulated_sessions, total.turns_left_out),
        thinking_kept=_share(total.thinking_tokens - total.thinking_dropped, total.thinking_tokens),
        fact_recall=_share(total.facts - total.facts_lost, total.facts),
        standing_kept=_share(total.standing - total.standing_lost, total.standing),
        outdated_kept=_share(total.outdated_left, total.outdated),
        answerable=_share(total.questions - total.questions_lost, total.questions),
    )


def _left_out_note(totals: Totals) -> list[str]:
    return [str(BillNote("no usage", totals.turns_left_out))] if totals.turns_left_out else []


def pool(strategy: str, summaries: Sequence[Summary]) -> Summary:
    peak = max((summary.peak_tokens for summary in summaries), default=0)
    notes = (note for summary in summaries for note in summary.notes if note not in _left_out_note(summary))
    return summarise(strategy, summaries, peak, notes)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def shifted(replay: Replay, by: int) -> Replay:
    """The replay with every message index moved, for a caller whose list lacked the system prompt."""

    def move(item: Any, **more: Any) -> Any:
        return replace(item, index=item.index + by, **more)

    turns = tuple(
        move(
            turn,
            misses=tuple(map(move, turn.misses)),
            changes=tuple(move(change, edits=tuple(map(move, change.edits))) for change in turn.changes),
        )
        for turn in replay.turns
    )
    return replace(replay, turns=turns)
