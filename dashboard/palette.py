"""One colour for each class, fate and strategy, everywhere. They are from the Okabe-Ito and Tol sets for colour-blind
readers, and hold on light and dark backgrounds."""

from __future__ import annotations

import zlib

from ctxlab.core.model import MessageClass

BLUE, SKY, GREEN, ORANGE = "#2F86C4", "#56B4E9", "#009E73", "#E69F00"
RED, PINK, GREY = "#D55E00", "#CC79A7", "#8C8C8C"

CLASSES: dict[MessageClass, str] = {
    "system": GREY,
    "fact": PINK,
    "user": BLUE,
    "assistant": GREEN,
    "thinking": SKY,
    "tool": ORANGE,
}
FATES = {"kept": BLUE, "protected": SKY, "edited": ORANGE, "dropped": RED, "compacted": GREY}
TROUBLE = {"loop": RED, "failed_streak": ORANGE, "interruption": "#AA4499", "reread": SKY, "lost_in_compaction": GREEN}
LEVELS = {"on_track": GREEN, "mild": SKY, "significant": ORANGE, "severe": RED}
STRATEGIES = {
    "none": GREY,
    "distill": BLUE,
    "memory": BLUE,
    "mask": ORANGE,
    "window": RED,
    "apoptosis": GREEN,
    "dedupe": SKY,
    "truncate": PINK,
    "relevance": "#999933",
    "supersede": "#AA4499",
    "summarize": "#44AA99",
}
_SPARE = ("#CC6677", "#DDCC77", "#117733")


def strategy_name(spec: str) -> str:
    """A chain goes by its last link, which has the last word."""
    return spec.split("+")[-1].partition(":")[0]


def strategy_colour(spec: str) -> str:
    name = strategy_name(spec)
    return STRATEGIES.get(name) or _SPARE[zlib.crc32(name.encode()) % len(_SPARE)]


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
