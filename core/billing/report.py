"""Adds many ledgers up into one report, which leads with what would save most."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.billing.advice import Saving, savings_for, unused_tools
from ctxlab.core.billing.ledger import MESSAGES_KEPT, UNDATED, CacheMiss, CostGroup, Ledger, Spend, add_spends
from ctxlab.core.billing.notes import BillNote, add_up
from ctxlab.core.text.secrets import masked
from ctxlab.core.text.wording import count, dollars, percent

MISSES_KEPT = 200
GROUPS_KEPT = 30
LEAST_SAVING = 0.005  # the share of the bill below which a saving is not worth anyone's time
NO_PROJECT = "(no project)"

_usd = attrgetter("usd")


class CallFilter(Struct, frozen=True):
    """Which calls a report covers. Days are ISO dates, both inclusive, and `model` is any part of a model's name."""

    since: str | None = None
    until: str | None = None
    model: str | None = None

    def takes(self, day: str, model: str) -> bool:
        if (self.since or self.until) and (day == UNDATED or not (self.since or day) <= day <= (self.until or day)):
            return False
        return not self.model or self.model.lower() in model.lower()


class CostReport(Struct, frozen=True):
    """Days and months are in order of time. The other lists have the largest first."""

    total: Spend
    savings: list[Saving]
    by_day: list[Spend]
    by_month: list[Spend]
    by_project: list[Spend]
    by_model: list[Spend]
    by_session: list[Spend]
    titles: dict[str, str]
    agents: dict[str, str | None]  # by session id
    misses: list[CacheMiss]
    miss_count: int
    miss_usd: dict[str, float]  # by cause
    by_kind: list[CostGroup]
    by_tool: list[CostGroup]
    by_file: list[CostGroup]
    opening: list[CostGroup]  # the system prompt and each tool's definition, for the logs that have them
    unused_tools: list[str]
    pruning_saved_usd: float | None  # what the apps' own pruning saved; None if none pruned
    notes: list[BillNote]
    passed_over: tuple[str, ...] = ()  # why a change that was tried is not among the savings

    @property
    def whole_usd(self) -> float | None:
        """The input cost if the apps that pruned their requests had sent them whole."""
        return None if self.pruning_saved_usd is None else self.total.input_usd + self.pruning_saved_usd

    @property
    def has_projects(self) -> bool:
        return any(spend.name != NO_PROJECT for spend in self.by_project)

    def marked(self, usd: float) -> str:
        """Write a part of this bill, marked as an estimate if the bill holds any."""
        return dollars(usd, "estimated" if self.total.estimated_usd else "recorded")

    @property
    def sentence(self) -> str:
        total, sessions = self.total, count(len(self.by_session), "session")
        if not self.by_session:
            copied = any(note.kind == "copied" for note in self.notes)
            return "Every call here is billed to another session." if copied else "There is no model call here."
        if not total.prompt_tokens:
            return f"No usage was recorded. By a simulation, {sessions} would cost about {dollars(total.usd)}."
        recorded = total.input_usd + total.output_usd
        split = f"{dollars(total.input_usd)} for input and {dollars(total.output_usd)} for output"
        if not total.estimated_usd:
            text = f"{sessions} cost {'at least ' if total.gaps else ''}{dollars(recorded)} as recorded: {split}."
        else:
            text = f"{sessions} cost about {dollars(total.usd)}."
            guessed = "an estimate, for calls whose usage or price is not known."
            text += (
                f" Of that, {dollars(recorded)} is recorded ({split}) and {dollars(total.estimated_usd)} is "
                if recorded
                else " That is "
            )
            text += guessed
        if left_out := sum(round(note.amount) for note in self.notes if note.kind == "no usage"):
            text += f" It leaves out {count(left_out, 'turn')} without usage."
        if subagents := sum(round(note.amount) for note in self.notes if note.kind == "subagents missing"):
            text += f" It leaves out {count(subagents, 'subagent')} without a log."
        if total.hit_rate is not None:
            text += f" The cache served {percent(total.hit_rate)} of the prompt tokens."
        if (saved := self.pruning_saved_usd) is not None:
            change = f"saved about {dollars(saved)}" if saved >= 0 else f"lost about {dollars(-saved)}"
            text += f" Against not pruning, the apps' own pruning {change}."
        return text

    @property
    def misses_in_words(self) -> str:
        if not self.miss_count:
            return "No turn missed much of the cache."
        causes = ", ".join(f"{cause} {self.marked(usd)}" for cause, usd in self.miss_usd.items())
        lost = sum(self.miss_usd.values())
        turns, share = count(self.miss_count, "turn"), percent(lost / self.total.usd)
        return f"{turns} missed the cache, which cost {self.marked(lost)}, or {share} of the bill: {causes}."

    def figures_only(self) -> CostReport:
        """Return the report without any word from a transcript, except the names of models and tools."""
        names = {spend.name: f"Session {number}" for number, spend in enumerate(self.by_session, 1)}
        return replace(
            self,
            by_session=[replace(spend, name=names[spend.name]) for spend in self.by_session],
            by_project=[replace(spend, name=f"Project {n}") for n, spend in enumerate(self.by_project, 1)],
            titles={name: name for name in names.values()},
            agents={name: self.agents[id] for id, name in names.items()},
            misses=[replace(miss, session_id=names[miss.session_id]) for miss in self.misses],
            by_kind=[replace(group, places=()) for group in self.by_kind],
            by_tool=[replace(group, places=()) for group in self.by_tool],
            by_file=[],
            notes=[replace(note, subject="") if note.kind == "unreadable" else note for note in self.notes],
        )

    def with_savings(self, more: Iterable[Saving]) -> CostReport:
        """Rank the savings that are large enough and that the user can act on."""
        savings, reasons = [], list(self.passed_over)
        for saving in sorted([*self.savings, *more], key=_usd, reverse=True):
            is_large = saving.usd > LEAST_SAVING * self.total.usd
            if is_large and saving.how:
                savings.append(saving)
            elif is_large:
                reasons.append(f"Not ranked, since the agent has no setting for it: {saving.action}. {saving.evidence}")
            elif saving.kind == "prune":
                reasons.append(saving.evidence)
        return replace(self, savings=savings, passed_over=tuple(reasons))


def cost_report(ledgers: Sequence[Ledger], calls: CallFilter | None = None) -> CostReport:
    """Add up reconciled ledgers.

    Spend and misses are filtered call by call. What a session paid to carry, and its savings, are not kept by day or
    model, so a session that the filter cuts through adds them in proportion to its spend.
    """
    calls = calls or CallFilter()
    by_day, by_model, by_project = (defaultdict[str, list[Spend]](list) for _ in range(3))
    by_session, shares, notes = [], [], []
    for one in ledgers:
        entries = [entry for entry in one.entries if calls.takes(entry.day, entry.model)]
        if not entries:
            notes += [note for note in one.notes if note.kind == "copied" and not one.entries]
            continue
        for entry in entries:
            by_day[entry.day].append(entry.spend)
            by_model[entry.model].append(entry.spend)
        spend = add_spends(one.id, [entry.spend for entry in entries])
        by_session.append(spend)
        by_project[one.project or NO_PROJECT].append(spend)
        shares.append((one, 1.0 if len(entries) == len(one.entries) else spend.usd / (one.total.usd or 1.0)))
        notes += one.notes
    days = _sums(sorted(by_day.items()))
    by_month = defaultdict(list)
    for day in days:
        by_month[day.name if day.name == UNDATED else day.name[:7]].append(day)
    misses = [miss for one, _ in shares for miss in one.misses if calls.takes(miss.day, miss.model)]
    miss_usd: dict[str, float] = defaultdict(float)
    for miss in misses:
        miss_usd[miss.cause] += miss.usd
    if shares and not any(one.opening for one, _ in shares):
        notes.append(BillNote("no tools"))
    saved = [share * one.pruning_saved_usd for one, share in shares if one.pruning_saved_usd is not None]
    agents = {one.id: one.origin.agent for one, _ in shares}
    report = CostReport(
        total=add_spends("all", days),
        savings=[],
        by_day=days,
        by_month=_sums(by_month.items()),
        by_project=sorted(_sums(by_project.items()), key=_usd, reverse=True),
        by_model=sorted(_sums(by_model.items()), key=_usd, reverse=True),
        by_session=sorted(by_session, key=_usd, reverse=True),
        titles={one.id: one.title for one, _ in shares},
        agents=agents,
        misses=heapq.nlargest(MISSES_KEPT, misses, key=_usd),
        miss_count=len(misses),
        miss_usd=dict(sorted(miss_usd.items(), key=lambda item: -item[1])),
        by_kind=_merged(shares, attrgetter("by_kind")),
        by_tool=_merged(shares, attrgetter("by_tool")),
        by_file=_merged(shares, attrgetter("by_file")),
        opening=_merged(shares, lambda one: [CostGroup(*item) for item in one.opening.items()]),
        unused_tools=[name for name, _ in unused_tools(shares).most_common()],
        pruning_saved_usd=sum(saved) if saved else None,
        notes=add_up(notes),
    )
    savings: list[Saving] = []
    for agent in dict.fromkeys(agents.values()):
        own = [(one, share) for one, share in shares if one.origin.agent == agent]
        savings += savings_for(agent, own, [miss for miss in misses if agents[miss.session_id] == agent])
    return report.with_savings(savings)


def _sums(groups: Iterable[tuple[str, list[Spend]]]) -> list[Spend]:
    return [add_spends(name, spends) for name, spends in groups]


def _merged(shares: list[tuple[Ledger, float]], groups_of: Callable[[Ledger], list[CostGroup]]) -> list[CostGroup]:
    totals: dict[str, float] = defaultdict(float)
    parts: dict[str, list[CostGroup]] = defaultdict(list)
    for one, share in shares:
        for group in groups_of(one):
            totals[group.name] += share * group.usd
            if group.places:
                parts[group.name].append(group)
    merged = []
    for name in heapq.nlargest(GROUPS_KEPT, totals, key=totals.__getitem__):
        # Each group's messages are in order of cost, so only the groups with the costliest first ones can matter.
        best = heapq.nlargest(MESSAGES_KEPT, parts[name], key=lambda group: group.places[0].usd)
        places = heapq.nlargest(MESSAGES_KEPT, (place for group in best for place in group.places), key=_usd)
        merged.append(
            CostGroup(masked(name), totals[name], tuple(replace(p, opening=masked(p.opening)) for p in places))
        )
    return merged
