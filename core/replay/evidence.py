"""What a strategy saves, and how far the sessions bear that out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ctxlab.core.replay.results import Summary
from ctxlab.core.text.wording import count, dollars

LEAST_SESSIONS = 5  # with fewer, even a saving in every one of them is chance more than one time in twenty
NO_CHANGE = 0.005  # a change in cost smaller than this share rounds to none
RESAMPLES = 2000


class Evidence(Struct, frozen=True):
    net_saving_usd: float
    share_of_bill: float  # the bill is input and output, without pruning
    interval: tuple[float, float] | None  # 95%, of that share; None with too few sessions
    sessions: int
    sessions_costing_more: int

    @property
    def doubt(self) -> str | None:
        """Why it does not show a saving beyond chance."""
        if self.interval is None:
            return f"it covers {count(self.sessions, 'session')}, and that takes {LEAST_SESSIONS} or more"
        return "the sessions disagree too much to rule out a loss" if self.interval[0] <= 0 else None

    def __str__(self) -> str:
        """The rest of a sentence about the strategy."""
        change = "saves" if self.net_saving_usd >= 0 else "loses"
        text = f"{change} {dollars(abs(self.net_saving_usd))} net, or {abs(self.share_of_bill):.1%} of the whole bill"
        if self.interval:
            text += f" (95% interval of the saving: {self.interval[0]:.1%} to {self.interval[1]:.1%})"
        if self.sessions > 1:
            text += f", and {self.sessions_costing_more:,} of {self.sessions:,} sessions would cost more"
        return text


def evidence(sessions: Sequence[Summary]) -> Evidence:
    """From one strategy's summary of each session."""
    savings, bills = [one.net_saving_usd for one in sessions], [one.bill_usd for one in sessions]
    return Evidence(
        net_saving_usd=sum(savings),
        share_of_bill=sum(savings) / sum(bills) if any(bills) else 0.0,
        interval=interval(savings, bills),
        sessions=len(sessions),
        sessions_costing_more=sum(one.net_saving_usd < -NO_CHANGE * one.unpruned_cost_usd for one in sessions),
    )


def interval(parts: Sequence[float], wholes: Sequence[float]) -> tuple[float, float] | None:
    """Of the pooled share, by resampling the pairs. The same pairs, in any order, give the same interval."""
    pairs = np.array(sorted((part, whole) for part, whole in zip(parts, wholes, strict=True) if whole > 0))
    if len(pairs) < LEAST_SESSIONS:
        return None
    random = np.random.default_rng(0)
    sums = np.array([pairs[random.integers(len(pairs), size=len(pairs))].sum(axis=0) for _ in range(RESAMPLES)])
    low, high = np.quantile(sums[:, 0] / sums[:, 1], [0.025, 0.975])
    return float(low), float(high)
