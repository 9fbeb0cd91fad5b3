"""A whole context as one bar: each message as wide as its tokens, and coloured by its fate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.text.wording import count
from ctxlab.dashboard.components.messages import who
from ctxlab.dashboard.components.mount import mount
from ctxlab.dashboard.palette import FATES, GREY

OPENING = "The system prompt and tools that the log leaves out"
MOST_BARS = 300  # in a longer context, neighbours that are too thin to click share a bar


def context_map(bench: Workbench, listed: Container[int], on_click: Callable[[str], None]) -> None:
    """`listed` are the slots on the page. `on_click` gets a message's id."""
    fates = Counter[str](fate for fate, one in zip(bench.fates, bench.messages, strict=True) if one.role != "system")
    legend = [(f"{fate}: {count(fates[fate], 'message')}", colour) for fate, colour in FATES.items() if fates[fate]]
    stretches = [_stretch(bench, slots, listed) for slots in _grouped(bench.recorded_sizes)]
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


def _stretch(bench: Workbench, slots: range, listed: Container[int]) -> dict[str, Any]:
    """Several messages go by the largest of them."""
    largest = max(slots, key=bench.recorded_sizes.__getitem__)
    fate, message = bench.fates[largest], bench.messages[largest]
    tokens, sent = (sum(sizes[slots.start : slots.stop]) for sizes in (bench.recorded_sizes, bench.sent_sizes))
    what = f"#{bench.positions[largest]}, {who(message)}, {fate}"
    if len(slots) > 1:
        what += f", with {count(len(slots) - 1, 'neighbour')}"
    return {
        "id": message.id,
        "label": f"{what}: ~{sent:,} of ~{tokens:,} tokens are sent",
        "tokens": tokens,
        "left": round(min(1.0, sent / max(tokens, 1)), 2),
        "colour": GREY if message.role == "system" and sent == tokens else FATES[fate],
        "listed": any(slot in listed for slot in slots),
    }
