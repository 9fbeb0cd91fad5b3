"""Where one session's money went, in a form that is small enough to store and that adds up over sessions."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.billing.attribution import Attribution, CostItem
from ctxlab.core.billing.bill import Bill, BilledTurn, CacheBreak
from ctxlab.core.billing.copies import turn_key
from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.prices import MILLION, Pricing
from ctxlab.core.billing.prompt_cache import FIVE_MINUTES, HOUR, cache_rule, pause
from ctxlab.core.billing.unpruned import estimate_unpruned
from ctxlab.core.model import Session
from ctxlab.core.text.json_values import as_dict, as_name
from ctxlab.core.text.tokens import tools_tokens
from ctxlab.core.text.wording import dollars

UNDATED = "undated"
OPENING_LENGTH = 160
PLACES_KEPT = 5  # for each kind, tool and file


class Spend(Struct):
    """Of the turns with one `name`, which is a day, a model or a session's id."""

    name: str
    turns: int = 0
    input_usd: float = 0.0  # as recorded, as is the next
    output_usd: float = 0.0
    estimated_usd: float = 0.0  # input and output of the turns without usage
    prompt_tokens: int = 0  # as recorded, as is the next
    cache_read_tokens: int = 0

    @property
    def usd(self) -> float:
        return self.input_usd + self.output_usd + self.estimated_usd

    @property
    def hit_rate(self) -> float | None:
        return self.cache_read_tokens / self.prompt_tokens if self.prompt_tokens else None

    @property
    def shown_usd(self) -> str:
        return f"{'~' if self.estimated_usd else ''}{dollars(self.usd)}"

    def add(self, other: Spend) -> None:
        for name in self.__struct_fields__[1:]:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class CacheMiss(Struct, frozen=True):
    session_id: str
    turn: int  # from 1
    index: int  # of its reply
    cause: CacheBreak
    detail: str
    tokens: int
    usd: float  # more than a hit would have cost


class CostlyMessage(Struct, frozen=True):
    session_id: str
    index: int
    tokens: int
    usd: float
    opening: str  # of the message, or of the call that it answers


class CostGroup(Struct, frozen=True):
    name: str
    usd: float
    places: tuple[CostlyMessage, ...]  # the costliest messages


class Ledger(Struct, frozen=True):
    title: str
    total: Spend  # named by the session's id
    by_day: list[Spend]
    by_model: list[Spend]
    turn_keys: list[str]
    misses: list[CacheMiss]
    by_kind: list[CostGroup]
    by_tool: list[CostGroup]
    by_file: list[CostGroup]
    lifetime: int | None  # of the cache, where the log states it
    other_lifetime_saving: float
    tool_definitions: dict[str, float]  # what carrying each one cost
    tools_called: list[str]
    whole_usd: float | None  # the input cost without the app's own pruning
    notes: list[BillNote]


def ledger(session: Session, pricing: Pricing) -> Ledger:
    bill, whole = Bill(session, pricing), estimate_unpruned(session)
    carrying = Attribution(bill)
    lifetime = bill.cache.lifetime if bill.cache.records_writes and not bill.simulated else None
    token_usd = bill.sizes.scale * carrying.usd_per_opening_token
    return Ledger(
        title=session.title,
        total=next(iter(_spend(bill, lambda turn: session.id)), Spend(session.id)),
        by_day=_spend(bill, _day),
        by_model=_spend(bill, lambda turn: turn.reply.model or turn.tariff.model),
        turn_keys=[key for turn in bill.turns if (key := turn_key(turn.reply))],
        misses=list(_misses(bill)),
        by_kind=_carried(session, carrying.loads, lambda load: load.kind),
        by_tool=_carried(session, carrying.loads, lambda load: load.tool),
        by_file=_carried(session, carrying.loads, lambda load: load.file),
        lifetime=lifetime,
        other_lifetime_saving=0.0 if lifetime is None else _other_lifetime_saving(bill, lifetime),
        tool_definitions={name: token_usd * tools_tokens([tool]) for tool in session.tools if (name := _name(tool))},
        tools_called=sorted({call.name for message in session.messages for call in message.calls}),
        whole_usd=None if whole is session else _recorded_input(Bill(whole, pricing)),
        notes=bill.notes,
    )


def _recorded_input(bill: Bill) -> float:
    return sum(turn.input_usd for turn in bill.turns if turn.basis == "recorded")


def _day(turn: BilledTurn) -> str:
    return UNDATED if turn.reply.time is None else datetime.fromtimestamp(turn.reply.time, UTC).date().isoformat()


def _name(tool: object) -> str | None:
    """Of a function that the app runs. A provider's own tools have no schema, and their calls are not tool calls."""
    function = as_dict(as_dict(tool).get("function")) or as_dict(tool)
    return as_name(function.get("name")) if "parameters" in function or "input_schema" in function else None


def _spend(bill: Bill, name_of: Callable[[BilledTurn], str]) -> list[Spend]:
    found: dict[str, Spend] = {}
    for turn in bill.turns:
        name = name_of(turn)
        spend = found[name] = found.get(name) or Spend(name)
        spend.turns += 1
        if turn.basis == "recorded":
            spend.input_usd += turn.input_usd
            spend.output_usd += turn.output_usd
            spend.prompt_tokens += turn.usage.prompt
            spend.cache_read_tokens += turn.usage.cache_read
        else:
            spend.estimated_usd += turn.input_usd + turn.output_usd
    return list(found.values())


def _misses(bill: Bill) -> Iterator[CacheMiss]:
    numbered = zip(range(1, len(bill.turns) + 1), bill.session.turns, bill.turns, strict=True)
    for (_, _, last), (number, index, turn) in pairwise(entry for entry in numbered if entry[2].basis == "recorded"):
        if turn.miss is None or not turn.missed_tokens:
            continue
        usage, price = turn.usage, turn.tariff.at(turn.usage.prompt)
        read = usage.cache_read + turn.missed_tokens
        if turn.miss == "no caching":  # an app that cached would pay to write what is new
            hit = (read * price.cache_read + (usage.prompt - read) * price.cache_write) / MILLION
        else:
            hit = turn.tariff.input_usd(bill.cache.resize(usage, usage.prompt, read))
        extra = turn.tariff.input_usd(usage) - hit
        if extra > 0:
            yield CacheMiss(bill.session.id, number, index, turn.miss, _detail(last, turn), turn.missed_tokens, extra)


def _detail(last: BilledTurn, turn: BilledTurn) -> str:
    if turn.miss == "expired":
        return f"after {pause(last.reply.time, turn.reply.time) / 60:,.0f} minutes"
    if turn.miss == "model changed":
        return f"from {last.reply.model} to {turn.reply.model}"
    reason = turn.usage.miss_reason or ""
    return f"the provider says: {reason.replace('_', ' ')}" if reason.endswith("_changed") else ""


def _other_lifetime_saving(bill: Bill, lifetime: int) -> float:
    """Only the price of writes changes, and the turns whose pause lies between the two lifetimes."""
    other = FIVE_MINUTES if lifetime == HOUR else HOUR
    saving, last = 0.0, None
    for turn in bill.turns:
        if turn.basis != "recorded":
            continue
        usage, read = turn.usage, turn.usage.cache_read
        if cache_rule(turn.tariff.model).long_lifetime != HOUR:
            return 0.0  # other providers offer no such choice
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


def _carried(session: Session, loads: list[CostItem], name_of: Callable[[CostItem], str | None]) -> list[CostGroup]:
    groups: dict[str, list[CostItem]] = {}
    for load in loads:
        if load.usd > 0 and (name := name_of(load)):
            groups.setdefault(name, []).append(load)
    return [CostGroup(name, sum(load.usd for load in group), _places(session, group)) for name, group in groups.items()]


def _places(session: Session, loads: list[CostItem]) -> tuple[CostlyMessage, ...]:
    by_message: dict[int, list[CostItem]] = {}
    for load in loads:
        if load.index is not None:
            by_message.setdefault(load.index, []).append(load)
    places = []
    for index, own in heapq.nlargest(
        PLACES_KEPT, by_message.items(), key=lambda item: sum(load.usd for load in item[1])
    ):
        call, tokens = own[0].call, round(max(load.tokens for load in own))
        opening = (
            f"{call.name} {own[0].file or call.arguments}" if call else session.messages[index].text or own[0].kind
        )
        places.append(CostlyMessage(session.id, index, tokens, sum(load.usd for load in own), opening[:OPENING_LENGTH]))
    return tuple(places)
