"""A whole context as one bar: each message as wide as its tokens, and coloured by its fate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.text.tokens import message_tokens
from ctxlab.core.text.wording import count
from ctxlab.dashboard.components.messages import who
from ctxlab.dashboard.components.mount import mount
from ctxlab.dashboard.palette import FATES, GREEN, GREY

OPENING = "The system prompt and tools that the log leaves out"
MOST_BARS = 300  # in a longer context, neighbours that are too thin to click share a bar


def context_map(bench: Workbench, listed: Container[int], on_click: Callable[[str], None]) -> None:
    """`listed` are the slots on the page. `on_click` gets a message's id."""
    fates = Counter[str](fate for fate, one in zip(bench.fates, bench.messages, strict=True) if one.role != "system")
    legend = [(f"{fate}: {count(fates[fate], 'message')}", colour) for fate, colour in FATES.items() if fates[fate]]
    inserted = {slot: tokens for slot in bench.changed_slots() if (tokens := _inserted_tokens(bench, slot))}
    stretches = [one for slots in _grouped(bench.recorded_sizes) for one in _stretches(bench, slots, listed, inserted)]
    if inserted:
        legend.append((f"inserted: ~{count(sum(inserted.values()), 'token')}", GREEN))
    if bench.unlogged_tokens and stretches:
        opening = {"id": bench.messages[0].id, "label": OPENING, "tokens": bench.unlogged_tokens, "left": 1}
        stretches.insert(0, {**opening, "colour": GREY, "listed": False})
    if any(stretch["colour"] == GREY for stretch in stretches):
        legend.insert(0, ("opening prompt: cannot be cut", GREY))
    mount("map", "context-map", {"stretches": stretches, "legend": legend}, lambda event: on_click(event.id))


def _grouped(sizes: Sequence[int]) -> Iterator[range]:
    least = sum(sizes) / MOST_BARS if len(sizes) > MOST_BARS else 0
    start = tokens = 0
    for slot, size in enumerate(sizes):
        if slot > start and (tokens >= least or size >= least):
            yield range(start, slot)
            start, tokens = slot, 0
        tokens += size
    if sizes:
        yield range(start, len(sizes))


def _inserted_tokens(bench: Workbench, slot: int) -> int:
    return sum(message_tokens(sent) for sent in bench.entry(slot).sent if sent.id != bench.messages[slot].id)


def _stretches(
    bench: Workbench, slots: range, listed: Container[int], inserted: Mapping[int, int]
) -> Iterator[dict[str, Any]]:
    """What was inserted before these messages, and then the messages, which go by the largest of them."""
    for slot in filter(inserted.__contains__, slots):
        yield {
            "id": bench.messages[slot].id,
            "label": f"Inserted at #{bench.positions[slot]}: ~{inserted[slot]:,} tokens are sent",
            "tokens": inserted[slot],
            "left": 1,
            "colour": GREEN,
            "listed": slot in listed,
        }
    largest = max(slots, key=bench.recorded_sizes.__getitem__)
    fate, message = bench.fates[largest], bench.messages[largest]
    tokens, sent = (sum(sizes[slots.start : slots.stop]) for sizes in (bench.recorded_sizes, bench.sent_sizes))
    sent -= sum(inserted.get(slot, 0) for slot in slots)
    what = f"#{bench.positions[largest]}, {who(message)}, {fate}"
    if len(slots) > 1:
        what += f", with {count(len(slots) - 1, 'neighbour')}"
    yield {
        "id": message.id,
        "label": f"{what}: ~{sent:,} of ~{tokens:,} tokens are sent",
        "tokens": max(tokens, sent),
        "left": round(min(1.0, sent / max(tokens, 1)), 2),
        "colour": GREY if message.role == "system" and sent == tokens else FATES[fate],
        "listed": any(slot in listed for slot in slots),
    }
