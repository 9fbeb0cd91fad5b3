"""Where one session's money went, in a form that is small enough to store and that adds up over sessions."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import astuple, replace

from ctxlab.core.billing.attribution import Attribution, CostItem
from ctxlab.core.billing.bill import Bill, BilledCall, BilledTurn, CacheBreak
from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.prices import MILLION, Pricing
from ctxlab.core.billing.prompt_cache import FIVE_MINUTES, HOUR, cache_rule, pause
from ctxlab.core.billing.unpruned import estimate_unpruned
from ctxlab.core.billing.without_plugin import estimate_without_plugin
from ctxlab.core.formats.origin import Origin, origin_of
from ctxlab.core.identity import session_id
from ctxlab.core.model import Session, Usage
from ctxlab.core.text.json_values import as_count, as_dict, as_list, as_name
from ctxlab.core.text.secrets import masked
from ctxlab.core.text.tokens import message_tokens, tools_tokens
from ctxlab.core.text.wording import Certainty, certainty_of, dollars

UNDATED = "undated"
SYSTEM_PROMPT = "System prompt"
EXCERPT_LENGTH = 160
MESSAGES_KEPT = 5  # for each kind, tool and file


class Spend(Struct, gc=False):
    """The sum of some calls. `name` says which: a day, a month, a model, a project or a session's id."""

    name: str
    turns: int = 0
    input_usd: float = 0.0  # for calls whose usage and price are both known, as is `output_usd`
    output_usd: float = 0.0
    estimated_usd: float = 0.0  # the input and output of all other calls
    prompt_tokens: int = 0  # the token counts are recorded ones only
    cache_read_tokens: int = 0
    output_tokens: int = 0
    cache_unknown_tokens: int = 0  # the prompt tokens for which the log has no cache counts
    gaps: int = 0  # how many calls are missing or undercounted

    @property
    def usd(self) -> float:
        return self.input_usd + self.output_usd + self.estimated_usd

    @property
    def certainty(self) -> Certainty:
        return certainty_of(self.estimated_usd, self.gaps)

    @property
    def shown_usd(self) -> str:
        return dollars(self.usd, self.certainty)

    @property
    def hit_rate(self) -> float | None:
        counted = self.prompt_tokens - self.cache_unknown_tokens
        return self.cache_read_tokens / counted if counted else None


def add_spends(name: str, spends: list[Spend]) -> Spend:
    """Return the sum of some spends, under a new name."""
    if len(spends) == 1:  # most sessions have one entry, and a report adds up thousands of sessions
        return replace(spends[0], name=name)
    return Spend(name, *map(sum, list(zip(*map(astuple, spends), strict=True))[1:]))


class LedgerEntry(Struct, frozen=True, gc=False):
    """One session's spend on one model in one local day."""

    day: str
    model: str
    spend: Spend


class CacheMiss(Struct, frozen=True, gc=False):
    session_id: str
    turn: int  # from 1
    index: int  # the index of the turn's reply
    cause: CacheBreak
    detail: str
    tokens: int
    usd: float  # how much more it cost than a hit
    day: str
    model: str
    estimated: bool

    @property
    def shown_usd(self) -> str:
        return dollars(self.usd, certainty_of(self.estimated))


class CostlyMessage(Struct, frozen=True, gc=False):
    session_id: str
    index: int
    tokens: int
    usd: float
    opening: str  # the start of the message, or of the call that it answers


class CostGroup(Struct, frozen=True, gc=False):
    """The input cost of one kind of content, one tool's output or one file."""

    name: str
    usd: float
    places: tuple[CostlyMessage, ...] = ()


class Ledger(Struct, frozen=True):
    id: str
    title: str
    parent: str | None
    origin: Origin
    entries: list[LedgerEntry]
    agent_totals: list[LedgerEntry]  # the agent's own totals, which also cover its subagents
    subagents: list[str]  # the ids of the sessions that it started, whose calls its own log lacks
    context_tokens: int  # the sum of its turns' prompt sizes, recorded or estimated
    misses: list[CacheMiss]
    by_kind: list[CostGroup]
    by_tool: list[CostGroup]
    by_file: list[CostGroup]
    opening: dict[str, float]  # what the system prompt and each tool's definition cost, where the log has them
    tools_called: list[str]
    lifetime: int | None  # the cache's, where the log states it
    other_lifetime_saving: float
    pruning_saved_usd: float | None  # what the app's own pruning saved on input; None if it did not prune
    notes: list[BillNote]
    project: str | None = None  # `reconcile` sets it, since names depend on the other sessions

    @property
    def total(self) -> Spend:
        return add_spends(self.id, [entry.spend for entry in self.entries])


def ledger(session: Session, pricing: Pricing, copied_turns: int = 0) -> Ledger:
    """Work out a session's ledger.

    Args:
        session: The session, without the calls that are billed to another.
        pricing: The user's prices.
        copied_turns: How many turns were taken out for that reason.
    """
    bill, whole = Bill(session, pricing), estimate_without_plugin(estimate_unpruned(session))
    days = _days(bill)
    entries = _entries(bill, days)
    notes = [note for note in bill.notes if not (bill.agent_totals and note.kind in ("no usage", "output missing"))]
    attribution = Attribution(bill)
    items = [] if bill.agent_totals and bill.simulated else attribution.items
    items += [CostItem(f"{extra.call.kind.capitalize()} calls", usd=extra.input_usd) for extra in bill.extra_calls]
    lifetime = bill.cache.lifetime if bill.cache.records_writes and not bill.simulated else None
    token_usd = bill.sizes.scale * attribution.usd_per_opening_token
    sizes = bill.sizes.by_message()
    return Ledger(
        id=session.id,
        title=masked(session.title),
        parent=session.parent,
        origin=origin_of(session),
        entries=entries if _made_calls(session) else [],
        agent_totals=[_extra_entry(total, days[-1] if days else UNDATED) for total in bill.agent_totals],
        subagents=[session_id(session.id.partition("~")[0], id) for id in as_list(session.meta.get("subagents"))],
        context_tokens=sum(
            turn.usage.prompt or size for turn, size in zip(bill.turns, bill.sizes.prompts, strict=True)
        ),
        misses=list(_misses(bill, days)),
        by_kind=_grouped(session, sizes, items, lambda item: item.kind),
        by_tool=_grouped(session, sizes, items, lambda item: item.tool),
        by_file=_grouped(session, sizes, items, lambda item: item.file),
        opening={name: token_usd * tokens for name, tokens in _opening_tokens(session).items()},
        tools_called=sorted({call.name for message in session.messages for call in message.calls}),
        lifetime=lifetime,
        other_lifetime_saving=0.0 if lifetime is None else _other_lifetime_saving(bill, lifetime),
        pruning_saved_usd=None if whole is session else _logged_input(Bill(whole, pricing)) - _logged_input(bill),
        notes=notes + [BillNote("copied", copied_turns)] * (copied_turns > 0),
    )


def _made_calls(session: Session) -> bool:
    """Text that was pasted or typed to be checked cost nobody anything, unless it has usage to show for it."""
    is_pasted = session.meta.get("pasted") or session.format in ("text", "chunks")
    return not is_pasted or any(message.usage for message in session.messages)


def _logged_input(bill: Bill) -> float:
    """The cost of what pruning can change: the recorded prompts, and compaction calls."""
    summaries = sum(one.input_usd + one.output_usd for one in bill.extra_calls if one.call.kind == "compaction")
    return summaries + sum(turn.input_usd for turn in bill.turns if turn.basis == "recorded")


def local_day(time: float | None, default: str = UNDATED) -> str:
    """Return the ISO date of a time in the user's time zone."""
    try:
        return default if time is None else date.fromtimestamp(time).isoformat()
    except (OverflowError, OSError, ValueError):  # a log's times are untrusted
        return default


def _days(bill: Bill) -> list[str]:
    """Return each turn's day. A reply without a time takes that of the latest message with one."""
    days, time = [], None
    for message in bill.session.messages:
        time = time if message.time is None else message.time
        if message.is_reply:
            days.append(local_day(time))
    return days


def _spend(usage: Usage, input_usd: float, output_usd: float, estimated: bool) -> Spend:
    usd = (0.0, 0.0, input_usd + output_usd) if estimated else (input_usd, output_usd, 0.0)
    unknown = usage.prompt if usage.cache_unknown else 0
    return Spend("", 0, *usd, usage.prompt, usage.cache_read, usage.output, unknown)


def _extra_entry(extra: BilledCall, default_day: str) -> LedgerEntry:
    spend = _spend(extra.call.usage, extra.input_usd, extra.output_usd, extra.estimated)
    return LedgerEntry(local_day(extra.call.time, default_day), extra.model, spend)


def _entries(bill: Bill, days: list[str]) -> list[LedgerEntry]:
    totals_end = max((total.call.time or float("inf") for total in bill.agent_totals), default=None)
    entries = [_extra_entry(extra, days[-1] if days else UNDATED) for extra in bill.extra_calls]
    for day, turn in zip(days, bill.turns, strict=True):
        in_totals = totals_end is not None and (turn.reply.time or 0.0) <= totals_end
        spend = _spend(
            turn.usage if turn.basis == "recorded" else Usage(0), turn.input_usd, turn.output_usd, turn.estimated
        )
        if in_totals and turn.basis == "simulated":
            spend = Spend("")  # the agent's total is better than a simulation
        elif not in_totals:
            spend.gaps = int(bill.lacks_output or (turn.basis == "unbilled" and not turn.usd))
        spend.turns = 1
        entries.append(LedgerEntry(day, turn.reply.model or turn.tariff.model, spend))
        for side in turn.reply.usage.side_calls if turn.reply.usage else ():  # their cost is in the turn's
            entries.append(LedgerEntry(day, entries[-1].model, _spend(side, 0.0, 0.0, False)))
    groups: dict[tuple[str, str], list[Spend]] = {}
    for entry in entries:
        groups.setdefault((entry.day, entry.model), []).append(entry.spend)
    return [LedgerEntry(day, model, add_spends("", spends)) for (day, model), spends in groups.items()]


def _opening_tokens(session: Session) -> dict[str, int]:
    """Return the estimated tokens of the system prompt, and of each tool that the app runs."""
    tokens = Counter({name: as_count(size) for name, size in as_dict(session.meta.get("tool_tokens")).items()})
    for tool in session.tools:
        function = as_dict(as_dict(tool).get("function")) or as_dict(tool)
        # A provider's own tools have no schema, and their calls are not tool calls.
        if (name := as_name(function.get("name"))) and ("parameters" in function or "input_schema" in function):
            tokens[name] = tools_tokens([tool])
    if tokens:
        system = [message for message in session.messages[: (session.turns or [0])[0]] if message.role == "system"]
        tokens[SYSTEM_PROMPT] = as_count(session.meta.get("system_tokens")) + sum(map(message_tokens, system))
    return dict(+tokens)


def _misses(bill: Bill, days: list[str]) -> Iterator[CacheMiss]:
    recorded = [number for number, turn in enumerate(bill.turns) if turn.basis == "recorded"]
    indices = bill.session.turns
    for before, number in pairwise(recorded):
        turn = bill.turns[number]
        if turn.miss is None or not turn.missed_tokens:
            continue
        usage, price = turn.usage, turn.tariff.at(turn.usage.prompt)
        read = usage.cache_read + turn.missed_tokens
        if turn.miss == "no caching":  # an app that cached would pay to write what is new
            hit_usd = (read * price.cache_read + (usage.prompt - read) * price.cache_write) / MILLION
        else:
            hit_usd = turn.tariff.input_usd(bill.cache.resize(usage, usage.prompt, read))
        if (extra_usd := turn.tariff.input_usd(usage) - hit_usd) > 0:
            yield CacheMiss(
                session_id=bill.session.id,
                turn=number + 1,
                index=indices[number],
                cause=turn.miss,
                detail=_detail(bill.turns[before], turn),
                tokens=turn.missed_tokens,
                usd=extra_usd,
                day=days[number],
                model=turn.reply.model or turn.tariff.model,
                estimated=turn.estimated,
            )


def _detail(last: BilledTurn, turn: BilledTurn) -> str:
    if turn.miss == "expired":
        return f"after {pause(last.reply.time, turn.reply.time) / 60:,.0f} minutes"
    if turn.miss == "model changed":
        return f"from {last.reply.model} to {turn.reply.model}"
    reason = turn.usage.miss_reason or ""
    return f"the provider says: {reason.replace('_', ' ')}" if reason.endswith("_changed") else ""


def _other_lifetime_saving(bill: Bill, lifetime: int) -> float:
    """Reprice the turns with Anthropic's other lifetime: the other write price, and hits where pauses allow them."""
    other = FIVE_MINUTES if lifetime == HOUR else HOUR
    saving, last = 0.0, None
    for turn in bill.turns:
        if turn.basis != "recorded":
            continue
        if cache_rule(turn.tariff.model).long_lifetime != HOUR:
            return 0.0
        usage, read = turn.usage, turn.usage.cache_read
        gap = 0.0 if last is None else pause(last.reply.time, turn.reply.time)
        if other == HOUR and turn.miss == "expired" and gap <= HOUR:
            read += turn.missed_tokens
        elif other == FIVE_MINUTES and gap > FIVE_MINUTES:
            read = 0
        changed = bill.cache.resize(usage, usage.prompt, read)
        changed = replace(changed, cache_write_1h=changed.cache_write if other == HOUR else 0)
        saving += turn.tariff.input_usd(usage) - turn.tariff.input_usd(changed)
        last = turn
    return saving


def _grouped(
    session: Session, sizes: dict[str, int], items: list[CostItem], name_of: Callable[[CostItem], str | None]
) -> list[CostGroup]:
    groups: dict[str, list[CostItem]] = {}
    for item in items:
        if item.usd > 0 and (name := name_of(item)):
            groups.setdefault(name, []).append(item)
    return [CostGroup(name, _usd(group), _costliest(session, sizes, group)) for name, group in groups.items()]


def _usd(items: list[CostItem]) -> float:
    return sum(item.usd for item in items)


def _costliest(session: Session, sizes: dict[str, int], items: list[CostItem]) -> tuple[CostlyMessage, ...]:
    by_message: dict[int, list[CostItem]] = {}
    for item in items:
        if item.index is not None:
            by_message.setdefault(item.index, []).append(item)
    found = []
    for index in heapq.nlargest(MESSAGES_KEPT, by_message, key=lambda index: _usd(by_message[index])):
        own = by_message[index]
        call, tokens = own[0].call, sizes[session.messages[index].id]
        text = f"{call.name} {own[0].file or call.arguments}" if call else session.messages[index].text or own[0].kind
        found.append(CostlyMessage(session.id, index, tokens, _usd(own), text[:EXCERPT_LENGTH]))
    return tuple(found)
