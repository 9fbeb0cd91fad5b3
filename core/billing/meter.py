"""Prices a pruned request by how it differs from the recorded one. With no difference, that is the recorded price."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxlab.core.billing.bill import Bill, BilledTurn
from ctxlab.core.billing.prompt_cache import FULL_HIT_SLACK, PromptCache, cache_rule
from ctxlab.core.model import Message, Usage
from ctxlab.core.pruning.request import Request


class Reading(NamedTuple):
    tokens: int
    cache_read: int
    usd: float
    edited: bool  # whether an edit changed the previous request's messages


class _SentRequest(NamedTuple):
    slots: int
    tokens: int
    turn: BilledTurn


class _FirstEdit(NamedTuple):
    slot: int
    intact: int  # the unchanged tokens at the start of the slot


class Meter:
    """Follows one pruned request from turn to turn, until the recording compacts its context."""

    def __init__(self, bill: Bill, request: Request) -> None:
        self.extra_sizes: dict[str, int] = {}  # tokens by id, for messages that the recording never had
        self._bill, self._sizes, self._request = bill, bill.sizes, request
        self._cache = PromptCache(lifetime=bill.cache.lifetime)
        # These three lists have an item for each slot: what it last sent, and its recorded and sent tokens.
        self._slots: list[tuple[Message, ...]] = []
        self._recorded: list[int] = []
        self._sent: list[int] = []
        self._slot_of: dict[str, int] = {}
        self._recorded_total = self._sent_total = self._opening = 0
        self._last: _SentRequest | None = None
        self._edit: _FirstEdit | None = None

    def update(self, changed: Sequence[int], turn: int) -> None:
        """Measure the slots that changed before this turn, which is counted from 0."""
        request, known = self._request, len(self._slots)
        self._cache.rule = cache_rule(self._bill.turns[turn].tariff.model)
        for slot in range(known, len(request.slots)):
            self._slot_of[request.recording.messages[slot].id] = slot
            self._slots.append(())
            self._recorded.append(0)
            self._sent.append(0)
        for slot in changed:
            if self._last and slot < self._last.slots and (self._edit is None or slot < self._edit.slot):
                self._note_edit(slot, turn)
        dropped = [self._slot_of[id] for id in self._sizes.thinking_dropped.get(turn, ()) if id in self._slot_of]
        self._cache.invalidate(min(dropped, default=len(self._slots)))
        for slot in {*changed, *dropped, *range(known, len(self._slots))}:
            self._measure(slot, turn)

    def read(self, turn: int, carried: int = 0) -> Reading:
        """Price the request as it stands, with `carried` more tokens at its end."""
        billed = self._bill.turns[turn]
        prompt = self._sizes.prompts[turn]
        # Where the log holds more than was sent, a cut saves only its share.
        share = min(1.0, prompt / self._recorded_total) if self._recorded_total else 1.0
        tokens = max(1, prompt - round(share * (self._recorded_total - self._sent_total))) + carried
        if billed.basis == "unbilled":
            return Reading(tokens, 0, billed.input_usd, False)
        if self._last is None:
            self._opening = max(0, prompt - self._recorded_total)
        read = self._recorded_read(billed, share)
        edited = self._edit is not None
        if self._edit is not None:
            read = min(read, self._readable(billed, self._edit))
        usage = self._usage(billed, tokens, read)
        self._last, self._edit = _SentRequest(len(self._slots), tokens, billed), None
        self._cache.store(tokens, billed.reply.time)
        return Reading(tokens, usage.cache_read, billed.tariff.input_usd(usage) + billed.side_usd, edited)

    def _size(self, messages: Iterable[Message], turn: int) -> int:
        extra = self.extra_sizes
        return sum([extra[m.id] if m.id in extra and not m.edited else self._sizes.of(m, turn) for m in messages])

    def _measure(self, slot: int, turn: int) -> None:
        message = self._request.recording.messages[slot]
        self._slots[slot] = self._request.slots[slot]
        self._cache.put(slot, self._slots[slot])
        recorded = 0 if message.id in self.extra_sizes else self._sizes.of(message, turn)
        sent = recorded if recorded and self._request.as_recorded(slot) else self._size(self._slots[slot], turn)
        self._recorded_total += recorded - self._recorded[slot]
        self._sent_total += sent - self._sent[slot]
        self._recorded[slot], self._sent[slot] = recorded, sent

    def _note_edit(self, slot: int, turn: int) -> None:
        old, new = self._slots[slot], self._request.slots[slot]
        same = 0
        while same < min(len(old), len(new)) and old[same].parts == new[same].parts:
            same += 1
        if same < max(len(old), len(new)):
            self._edit = _FirstEdit(slot, self._size(new[:same], turn))
            self._cache.invalidate(slot)

    def _recorded_read(self, billed: BilledTurn, share: float) -> int:
        """Return the recorded hit, less what was cut from it. A turn that missed the cache misses it here too."""
        usage, last = billed.usage, self._last
        if last is not None and last.turn is billed:  # a second request within the turn
            return last.tokens if any(turn.usage.cache_read for turn in self._bill.turns) else 0
        if not usage.cache_read:
            return 0
        if last is not None and last.turn.usage.prompt - usage.cache_read < FULL_HIT_SLACK:
            return last.tokens + usage.cache_read - last.turn.usage.prompt
        unread, cut = usage.prompt - usage.cache_read, float(self._recorded_total - self._sent_total)
        if unread >= self._recorded_total:
            return usage.cache_read
        for slot in reversed(range(len(self._slots))):
            size = self._recorded[slot]
            cut -= (size - self._sent[slot]) * (unread / size if size > unread else 1)
            unread -= size
            if unread <= 0:
                break
        return round(usage.cache_read - share * cut)

    def _readable(self, billed: BilledTurn, edit: _FirstEdit) -> int:
        """Return how many tokens the provider can still read after an edit."""
        rule, hit = self._cache.rule, self._cache.hit(edit.slot, billed.reply.time)
        if rule.look_back is None:
            start, tokens = (hit.messages, hit.tokens) if hit else (0, self._opening)
            tokens += sum(self._sent[start : edit.slot]) + edit.intact
            return tokens - tokens % rule.block
        if hit:
            return hit.tokens
        first = self._request.recording.first or 0
        return min(self._bill.marked_opening, self._opening + sum(self._sent[: min(first, edit.slot)]))

    def _usage(self, billed: BilledTurn, tokens: int, read: int) -> Usage:
        recorded, cache, least = billed.usage, self._bill.cache, self._bill.pricing.min_cached_tokens
        read = max(0, min(read, tokens))
        if (tokens, read) == (recorded.prompt, recorded.cache_read):
            return recorded
        if billed.basis == "simulated" or tokens < least:
            return cache.simulate(tokens, 0, read, least)
        return cache.resize(recorded, tokens, read if read >= least else 0)
