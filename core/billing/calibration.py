"""Fits our token estimates to the usage that a log recorded."""

from __future__ import annotations

from statistics import median

from msgspec import Struct

from ctxlab.core.model import Session
from ctxlab.core.text.tokens import message_tokens, tools_tokens
from ctxlab.core.turns import steps

# Real tokenisers give 1.6 to 5.7 characters a token. A fit outside that means the log does not show what was sent.
PLAUSIBLE_SCALE = (0.7, 2.5)
MIN_GROWTH = 200  # estimated tokens between two turns, for their slope to be more than rounding


class Calibration(Struct, frozen=True):
    """recorded prompt ≈ overhead + scale × estimate. The overhead is the system prompt and tools that logs omit."""

    scale: float = 1.0
    overhead: int = 0
    error: float | None = None  # the median relative error of the fit; None where nothing was fitted

    def tokens(self, estimate: int) -> int:
        return self.overhead + round(self.scale * estimate)


def calibrate(session: Session) -> Calibration:
    """A median-based fit, since a few turns of a real log (retries, images, reminders) are far off the line."""
    if session.meta.get("audits"):  # the app pruned its requests, so their usage is not that of the history
        return Calibration()
    stretches: list[list[tuple[int, int]]] = []
    estimate = 0
    for step in steps(session):
        if step.restart:
            stretches.append([])
            estimate = tools_tokens(session.tools)
        estimate += sum(map(message_tokens, step.added))
        usage = session.messages[step.reply].usage
        if usage is not None and usage.prompt > 0:
            stretches[-1].append((estimate, usage.prompt))
    points = [point for stretch in stretches for point in stretch]
    slopes = [
        (late[1] - early[1]) / (late[0] - early[0])
        for stretch in stretches
        for early, late in zip(stretch, stretch[len(stretch) // 2 :], strict=False)
        if late[0] - early[0] >= MIN_GROWTH
    ]
    if not points:
        return Calibration()
    scale = median(slopes) if slopes else 1.0
    overhead = median(prompt - scale * estimate for estimate, prompt in points)
    if overhead < 0:
        scale, overhead = median(prompt / max(estimate, 1) for estimate, prompt in points), 0
    if not PLAUSIBLE_SCALE[0] <= scale <= PLAUSIBLE_SCALE[1]:
        return Calibration()
    error = median(abs(overhead + scale * estimate - prompt) / prompt for estimate, prompt in points)
    return Calibration(scale, round(overhead), error)
