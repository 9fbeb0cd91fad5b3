"""The status of a session's checks. It is stored in the session's library row, where every page reads it."""

from __future__ import annotations

import math
from statistics import fmean
from typing import Literal, NamedTuple

from ctxlab.core.conflicts import ConflictReport
from ctxlab.core.drift import DriftReport
from ctxlab.storage.listing import Gap, SessionInfo

Kind = Literal["drift", "conflicts"]
State = Literal["not run", "running", "incomplete", "failed", "done"]

KINDS: tuple[Kind, ...] = ("drift", "conflicts")
SPARK_POINTS = 40
PASSING_CAUSES = ("No answer from", "was not the JSON")  # a provider failed, or answered in prose


class Check(NamedTuple):
    state: State
    found: int | None = None  # onsets or contradictions; only a check that is done can say 0
    reason: str = ""  # why it failed or is incomplete or, of trouble, its kinds


def recorded(info: SessionInfo, kind: Kind) -> Check:
    found = info.onsets if kind == "drift" else info.conflicts
    if gap := info.gaps.get(kind):
        return Check(gap.state, found, gap.reason)
    return Check("not run") if found is None else Check("done", found)


def gap_in(outcome: DriftReport | ConflictReport | str | None) -> Gap | None:
    """`outcome` is a report, or why there is none, or None if the check has not run."""
    if isinstance(outcome, str):
        return Gap("failed", outcome)
    return None if outcome is None or outcome.complete else Gap("incomplete", " ".join(outcome.notes))


def is_final(outcome: DriftReport | ConflictReport | str | None) -> bool:
    """Whether running the check again would give the same."""
    if isinstance(outcome, ConflictReport):
        return not any(cause in note for note in outcome.notes for cause in PASSING_CAUSES)
    return isinstance(outcome, DriftReport)


def counted(found: int, complete: bool) -> int | None:
    return found if found or complete else None


def sparkline(report: DriftReport) -> list[float]:
    values = [point.alignment for point in report.points]
    size = math.ceil(len(values) / SPARK_POINTS) or 1
    return [round(fmean(values[at : at + size]), 3) for at in range(0, len(values), size)]
