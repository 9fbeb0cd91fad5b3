"""What was found in a session, in plain words."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

from ctxlab.core.conflicts import ConflictReport
from ctxlab.core.drift import DriftReport
from ctxlab.core.model import MessageClass, Session
from ctxlab.core.text.wording import count


def turn_of(turns: Sequence[int], index: int) -> int:
    """The turn, from 1, whose reply is this message or the first after it. `turns` is `Session.turns`."""
    return max(1, min(bisect_left(turns, index) + 1, len(turns)))


def drift_in_words(report: DriftReport, turns: Sequence[int]) -> str:
    if report.departures:
        first = report.departures[0]
        back = "does not come back"
        if first.recovery is not None:
            back = f"comes back at turn {turn_of(turns, first.recovery)}"
        others = len(report.departures) - 1
        more = {0: "", 1: " 1 more onset follows."}.get(others, f" {others:,} more onsets follow.")
        return f"It leaves its opening subject at turn {turn_of(turns, first.start)} and {back}.{more}"
    if not report.complete:
        return "Drift could not be fully checked."
    if not any(point.measured for point in report.points):
        return "It is too short to show drift."
    return "No lasting drift was found."


def conflicts_in_words(report: ConflictReport, turns: Sequence[int]) -> str:
    partly = "" if report.complete else " The check is incomplete."
    if not report.conflicts:
        if not report.complete:
            return "Contradictions could not be fully checked."
        return f"No contradiction was found among {count(len(report.claims), 'statement')}."
    first = report.conflicts[0].claim_b.source_turn
    at = "the first at" if len(report.conflicts) > 1 else "at"
    where = f", {at} turn {turn_of(turns, first)}" if turns else ""
    return f"It holds {count(len(report.conflicts), 'contradiction')}{where}.{partly}"


def make_up_in_words(series: dict[MessageClass, list[int]]) -> str:
    total = sum(tokens[-1] for tokens in series.values())
    tools = series.get("tool", [0])[-1]
    return f"Tool calls and output fill {tools / total:.0%} of the last turn's messages." if tools else ""


def decay_in_words(session: Session, report: DriftReport) -> str:
    """A `.decay` file holds few messages, so what it can say is its latest score."""
    state, last = session.meta.get("decay", {}), report.points[-1]
    seen = (
        f"Its app has made {count(state.get('total_turns', 0), 'call')} in "
        f"{count(state.get('session_count', 0), 'run')}."
    )
    if not state.get("context_frozen", True):
        return f"{seen} It has no fingerprint yet: that takes five messages, and until then every score is 1."
    level = last.level.value.replace("_", " ")
    return (
        f"{seen} The latest reply scores {last.score:.2f} against the fingerprint ({level}), and {last.recent:.2f} "
        "against the checkpoint."
    )
