"""What a drift analysis takes and gives. All of it round-trips through JSON."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.backends.embedding import ENGLISH_EMBEDDING, MULTILINGUAL_EMBEDDING
from ctxlab.core.drift.fingerprint import DecayLevel
from ctxlab.core.drift.tasks import Task
from ctxlab.core.errors import SpecError


class DriftSettings(Struct, frozen=True, kw_only=True):
    """What a user may set. docs/drift.md says how the defaults were chosen."""

    embedding_model: str = ENGLISH_EMBEDDING
    multilingual_model: str | None = MULTILINGUAL_EMBEDDING  # None: other languages are flagged, not read
    threshold: float = 0.30  # replies whose mean alignment is under it are far from the opening
    min_replies: int = 3  # how many replies a departure must last

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise SpecError(f"The drift threshold must be between 0 and 1, not {self.threshold}.")
        if self.min_replies < 1:
            raise SpecError(f"min_replies must be 1 or more, not {self.min_replies}.")


class DriftPoint(Struct, frozen=True):
    """One turn."""

    index: int  # of the reply, among the session's messages
    score: float  # contextdecay's cumulative score
    recent: float | None  # and its recent score, had it been checked after every turn; None after missing replies
    level: DecayLevel  # of `score`
    alignment: float
    anchor: str | None = None  # the named anchor that matched best; None if the opening did
    measured: bool = True  # False in the opening (1.0) and where there was too little to read (carried over)


class Departure(Struct, frozen=True):
    """A lasting move away from the opening and the anchors."""

    start: int  # the onset: the message index of its first reply
    recovery: int | None  # the reply at which the session came back, if it did
    terms_came: tuple[str, ...]
    terms_went: tuple[str, ...]
    replies: tuple[int, ...]  # the replies that show it best, in order
    explanation: str


class DriftReport(Struct, frozen=True):
    points: list[DriftPoint]
    onsets: list[int]  # the start of each departure
    departures: list[Departure]
    threshold: float  # the setting that was used
    complete: bool = True
    notes: list[str] = []  # why there is nothing to show, or what was not read
    signature: str = ""
    task_starts: list[int] = []  # the typed messages that begin a new task, the first task aside
    tasks: list[Task] = []  # all of them, if there are several

    @property
    def recoveries(self) -> list[int]:
        return [departure.recovery for departure in self.departures if departure.recovery is not None]


def shifted_report(report: DriftReport, by: int) -> DriftReport:
    """The report with every message index moved."""
    departures = [
        replace(
            departure,
            start=departure.start + by,
            recovery=None if departure.recovery is None else departure.recovery + by,
            replies=tuple(index + by for index in departure.replies),
        )
        for departure in report.departures
    ]
    points = [replace(point, index=point.index + by) for point in report.points]
    tasks = [replace(task, start=max(task.start + by, 0), end=task.end + by) for task in report.tasks]
    report = replace(report, tasks=tasks, task_starts=[index + by for index in report.task_starts])
    return replace(report, points=points, onsets=[index + by for index in report.onsets], departures=departures)
