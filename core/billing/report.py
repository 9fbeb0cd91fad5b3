"""Many ledgers as one report, which leads with what would save most."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.billing.ledger import PLACES_KEPT, CacheMiss, CostGroup, Ledger, Spend
from ctxlab.core.billing.notes import BillNote, add_up
from ctxlab.core.billing.prompt_cache import FIVE_MINUTES, HOUR
from ctxlab.core.text.secrets import masked
from ctxlab.core.text.wording import count, dollars, first_few, percent

MISSES_KEPT = 200
CARRIED_KEPT = 30
LEAST_SAVING = 0.005  # of the bill; less is not worth anyone's time


class Saving(Struct, frozen=True):
    """Each is worked out alone, so they do not add up."""

    kind: Literal["misses", "lifetime", "prune", "tools"]
    usd: float
    action: str
    evidence: str
    spec: str | None = None


class CostReport(Struct, frozen=True):
    total: Spend
    savings: list[Saving]  # the largest first, as in the lists below, days aside
    by_day: list[Spend]
    by_model: list[Spend]
    by_session: list[Spend]
    titles: dict[str, str]
    misses: list[CacheMiss]
    miss_count: int
    miss_usd: dict[str, float]  # by cause
    by_kind: list[CostGroup]
    by_tool: list[CostGroup]
    by_file: list[CostGroup]
    whole_usd: float | None  # the input cost, had the apps that pruned their requests sent them whole
    notes: list[BillNote]
    passed_over: tuple[str, ...] = ()  # why a change that was tried is not among the savings

    @property
    def sentence(self) -> str:
        total, sessions = self.total, count(len(self.by_session), "session")
        if not total.turns:
            copied = any(note.kind == "copied" for note in self.notes)
            return "Every call here is billed to another session." if copied else "There is no model call here."
        if not total.prompt_tokens:
            return f"No usage was recorded. By a simulation, {sessions} would cost about {dollars(total.usd)}."
        sessions = count(sum(bool(spend.prompt_tokens) for spend in self.by_session), "session")
        text = (
            f"{sessions} cost {dollars(total.input_usd + total.output_usd)} as recorded: {dollars(total.input_usd)} "
            f"for input and {dollars(total.output_usd)} for output. The cache served {percent(total.hit_rate)} of the "
            "prompt tokens."
        )
        if total.estimated_usd:
            text += f" Turns without usage would add about {dollars(total.estimated_usd)}."
        if self.whole_usd is not None:
            saved = self.whole_usd - total.input_usd
            change = f"saved about {dollars(saved)}" if saved >= 0 else f"lost about {dollars(-saved)}"
            text += f" Without the apps' own pruning, the input would have cost about {dollars(self.whole_usd)}"
            text += f", so pruning {change}."
        return text

    @property
    def misses_in_words(self) -> str:
        if not self.miss_count:
            return "No turn missed much of the cache."
        causes = ", ".join(f"{cause} {dollars(usd)}" for cause, usd in self.miss_usd.items())
        lost = sum(self.miss_usd.values())
        share = percent(lost / self.total.usd)
        turns = count(self.miss_count, "turn")
        return f"{turns} missed the cache, which cost {dollars(lost)}, or {share} of the bill: {causes}."

    def figures_only(self) -> CostReport:
        """Without a word from any transcript but the names of models and tools. Sessions are numbered."""
        names = {spend.name: f"Session {number}" for number, spend in enumerate(self.by_session, 1)}
        return replace(
            self,
            by_session=[replace(spend, name=names[spend.name]) for spend in self.by_session],
            titles={name: name for name in names.values()},
            misses=[replace(miss, session_id=names[miss.session_id]) for miss in self.misses],
            by_kind=[replace(load, places=()) for load in self.by_kind],
            by_tool=[replace(load, places=()) for load in self.by_tool],
            by_file=[],
        )

    def with_savings(self, more: Iterable[Saving]) -> CostReport:
        tried = sorted([*self.savings, *more], key=lambda saving: -saving.usd)
        savings = [saving for saving in tried if saving.usd > LEAST_SAVING * self.total.usd]
        reasons = [saving.evidence for saving in tried[len(savings) :] if saving.kind == "prune"]
        return replace(self, savings=savings, passed_over=(*self.passed_over, *reasons))


def cost_report(ledgers: Sequence[Ledger], copied_turns: int = 0) -> CostReport:
    ledgers = [ledger for ledger in ledgers if ledger.total.turns]
    total = Spend("all")
    for ledger in ledgers:
        total.add(ledger.total)
    misses = [miss for ledger in ledgers for miss in ledger.misses]
    miss_usd: dict[str, float] = {}
    for miss in misses:
        miss_usd[miss.cause] = miss_usd.get(miss.cause, 0.0) + miss.usd
    whole = [ledger.whole_usd - ledger.total.input_usd for ledger in ledgers if ledger.whole_usd is not None]
    report = CostReport(
        total=total,
        savings=[],
        by_day=sorted(_summed(spend for ledger in ledgers for spend in ledger.by_day), key=lambda spend: spend.name),
        by_model=sorted(_summed(spend for ledger in ledgers for spend in ledger.by_model), key=lambda s: -s.usd),
        by_session=sorted((ledger.total for ledger in ledgers), key=lambda spend: -spend.usd),
        titles={ledger.total.name: masked(ledger.title) for ledger in ledgers},
        misses=heapq.nlargest(MISSES_KEPT, misses, key=lambda miss: miss.usd),
        miss_count=len(misses),
        miss_usd=dict(sorted(miss_usd.items(), key=lambda item: -item[1])),
        by_kind=_merged(ledger.by_kind for ledger in ledgers),
        by_tool=_merged(ledger.by_tool for ledger in ledgers),
        by_file=_merged(ledger.by_file for ledger in ledgers),
        whole_usd=total.input_usd + sum(whole) if whole else None,
        notes=_notes(ledgers, copied_turns),
    )
    return report.with_savings([*_mending(misses), *_lifetimes(ledgers), *_unused_tools(ledgers)])


def _summed(spends: Iterable[Spend]) -> list[Spend]:
    found: dict[str, Spend] = {}
    for spend in spends:
        found.setdefault(spend.name, Spend(spend.name)).add(spend)
    return list(found.values())


def _merged(lists: Iterable[list[CostGroup]]) -> list[CostGroup]:
    groups: dict[str, list[CostGroup]] = {}
    for carried in (carried for listed in lists for carried in listed):
        groups.setdefault(carried.name, []).append(carried)
    totals = Counter({name: sum(carried.usd for carried in group) for name, group in groups.items()})
    merged = []
    for name, usd in totals.most_common(CARRIED_KEPT):
        places = heapq.nlargest(
            PLACES_KEPT, (p for carried in groups[name] for p in carried.places), key=lambda p: p.usd
        )
        merged.append(CostGroup(masked(name), usd, tuple(replace(p, opening=masked(p.opening)) for p in places)))
    return merged


def _notes(ledgers: Sequence[Ledger], copied_turns: int) -> list[BillNote]:
    notes = add_up(note for ledger in ledgers for note in ledger.notes)
    if copied_turns:
        notes.append(BillNote("copied", copied_turns))
    if ledgers and not any(ledger.tool_definitions for ledger in ledgers):
        notes.append(BillNote("no tools"))
    return notes


def _mending(misses: Sequence[CacheMiss]) -> Iterator[Saving]:
    for cause, action, why in (
        (
            "changed prefix",
            "keep the start of the prompt the same",
            "missed a cache that should still have been warm, though a provider may drop one early",
        ),
        ("no caching", "turn prompt caching on", "repeated the last prompt at the full price"),
    ):
        if found := [miss for miss in misses if miss.cause == cause]:
            sessions = count(len({miss.session_id for miss in found}), "session")
            evidence = f"{count(len(found), 'turn')} in {sessions} {why}."
            yield Saving("misses", sum(miss.usd for miss in found), f"Mend the cache misses: {action}", evidence)


def _lifetimes(ledgers: Sequence[Ledger]) -> Iterator[Saving]:
    """A lifetime is set for an app, so the sessions that would lose by it count too."""
    for lifetime, own, other in ((FIVE_MINUTES, "five-minute", "one-hour"), (HOUR, "one-hour", "five-minute")):
        if savings := [ledger.other_lifetime_saving for ledger in ledgers if ledger.lifetime == lifetime]:
            dearer = sum(saving < 0 for saving in savings)
            evidence = f"It applies to {count(len(savings), 'session')} on the {own} cache."
            if dearer:
                evidence += f" {dearer:,} would cost more."
            yield Saving("lifetime", sum(savings), f"Use the {other} cache", evidence)


def _unused_tools(ledgers: Sequence[Ledger]) -> Iterator[Saving]:
    called = {name for ledger in ledgers for name in ledger.tools_called}
    unused: Counter[str] = Counter()
    for ledger in ledgers:
        unused.update({name: usd for name, usd in ledger.tool_definitions.items() if name not in called})
    if unused:
        names = ", ".join(first_few([name for name, _ in unused.most_common()], 8))
        yield Saving(
            "tools", unused.total(), f"Stop sending {count(len(unused), 'unused tool')}", f"Never called: {names}."
        )
