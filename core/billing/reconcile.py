"""The parts of a ledger that depend on other sessions: its project, its subagents, and its agent's own total."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ctxlab.core.billing.bill import gap_notes
from ctxlab.core.billing.copies import billed_once
from ctxlab.core.billing.ledger import CostGroup, Ledger, LedgerEntry, Spend, add_spends, ledger
from ctxlab.core.billing.notes import BillNote
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.formats.origin import name_projects
from ctxlab.core.model import Session

SAME_TOKENS = 0.001  # two counts that differ by a smaller share are taken to cover the same calls
BEYOND_THE_LOG = "Calls not in the log"


def ledgers_of(sessions: Sequence[Session], pricing: Pricing) -> list[Ledger]:
    """Return the reconciled ledgers of sessions that are all in memory."""
    pairs = zip(sessions, billed_once(sessions), strict=True)
    return reconcile([ledger(own, pricing, len(session.turns) - len(own.turns)) for session, own in pairs], {})


def reconcile(ledgers: Sequence[Ledger], copies: Mapping[str, Mapping[str, str]]) -> list[Ledger]:
    """Complete each ledger from the others.

    Args:
        ledgers: The ledgers of all the sessions.
        copies: The result of `find_copies`. A journal takes its folder and branch from a log that copies its calls.
    """
    by_id = {one.id: one for one in ledgers}
    origins = {one.id: one.origin for one in ledgers}
    for id, copied in copies.items():
        for owner in set(copied.values()) if id in by_id and origins[id].folder else ():
            if owner in by_id and not origins[owner].folder:
                origins[owner] = replace(origins[id], is_subagent=False)
    projects = name_projects(origins.values())
    subagents: dict[str, list[Ledger]] = defaultdict(list)
    roots = {one.id: root_of(one, by_id) for one in ledgers}
    for one in ledgers:
        if roots[one.id] != one.id:
            subagents[roots[one.id]].append(one)
    completed = []
    for one in ledgers:
        origin, top = origins[one.id], origins[roots[one.id]]
        if top is not origin:
            origin = replace(origin, folder=top.folder or origin.folder, branch=origin.branch or top.branch)
        one = replace(one, origin=origin, project=projects.get(origin.folder or ""))
        if one.agent_totals:
            one = _with_agent_totals(one, subagents[one.id])
        elif one.entries and (missing := sum(id not in by_id for id in one.subagents)):
            last = one.entries[-1]
            entries = [*one.entries, LedgerEntry(last.day, last.model, Spend("", gaps=missing))]
            one = replace(one, entries=entries, notes=[*one.notes, BillNote("subagents missing", missing)])
        completed.append(one)
    return completed


def root_of(one: Ledger, by_id: Mapping[str, Ledger]) -> str:
    """Return the id of the session at the top of a chain of subagents, or the session's own id."""
    seen = {one.id}
    while one.origin.is_subagent and one.parent and one.parent in by_id:
        if one.parent in seen:
            return min(seen)
        one = by_id[one.parent]
        seen.add(one.id)
    return one.id


def _tokens(spend: Spend) -> int:
    return spend.prompt_tokens + spend.output_tokens


def _with_agent_totals(own: Ledger, subagents: list[Ledger]) -> Ledger:
    """Add what the agent's total holds beyond the calls in the logs. If it holds no more calls, note any gap."""
    logged = [entry for one in (own, *subagents) for entry in one.entries]
    ours, theirs = (add_spends("", [entry.spend for entry in entries]) for entries in (logged, own.agent_totals))
    missing_tokens, missing_usd = _tokens(theirs) - _tokens(ours), theirs.usd - ours.usd
    if missing_tokens < -SAME_TOKENS * _tokens(theirs):
        return own  # the session went on after the total was written
    if missing_tokens <= SAME_TOKENS * _tokens(theirs) or missing_usd < 0:
        return replace(own, notes=own.notes + gap_notes(theirs.usd, ours.usd))
    stated, counted = Counter[str](), Counter[str]()
    for counts, entries in ((stated, own.agent_totals), (counted, logged)):
        for entry in entries:
            counts[entry.model] += _tokens(entry.spend)
    # Each total supplies the share of its tokens that the logs lack. The sums are then fitted to what is missing.
    shares = [(entry, max(0.0, 1 - counted[entry.model] / stated[entry.model])) for entry in own.agent_totals]
    per_usd = missing_usd / (sum(share * entry.spend.usd for entry, share in shares) or 1.0)
    per_token = missing_tokens / sum(share * _tokens(entry.spend) for entry, share in shares)
    added = [
        replace(entry, spend=_scaled(entry.spend, share * per_usd, share * per_token))
        for entry, share in shares
        if share
    ]
    unattributed = CostGroup(BEYOND_THE_LOG, sum(entry.spend.input_usd + entry.spend.estimated_usd for entry in added))
    notes = [*own.notes, BillNote("beyond the log", missing_usd)]
    return replace(own, entries=own.entries + added, by_kind=[*own.by_kind, unattributed], notes=notes)


def _scaled(spend: Spend, usd: float, tokens: float) -> Spend:
    counts = spend.prompt_tokens, spend.cache_read_tokens, spend.output_tokens, spend.cache_unknown_tokens
    amounts = usd * spend.input_usd, usd * spend.output_usd, usd * spend.estimated_usd
    return Spend("", 0, *amounts, *(round(tokens * count) for count in counts))
