"""The one filter that the Library, Cost and Compare pages and their commands share."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta

from msgspec import Struct
from sqlalchemy import ColumnElement, and_, func, or_, select

from ctxlab.core.billing.report import NO_PROJECT, CallFilter
from ctxlab.core.errors import SpecError
from ctxlab.storage.tables import SESSIONS, SPEND, TAGS

EARLIEST, LATEST = date(1971, 1, 1), date(2999, 12, 31)  # every platform can turn these into times


class SessionFilter(Struct, frozen=True, omit_defaults=True):
    """Chooses sessions. A field that is None chooses all.

    Attributes:
        since: The first day, in the user's time zone. A session counts if it made a call or ended in the period.
        until: The last day.
        project: A project's name.
        branch: A branch's name.
        model: Any part of the name of a model that the session used.
        tag: A tag of the session, or of the session that it is a subagent of.
    """

    since: date | None = None
    until: date | None = None
    project: str | None = None
    branch: str | None = None
    model: str | None = None
    tag: str | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise SpecError(f"The period ends on {self.until}, before it starts on {self.since}.")

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in self.__struct_fields__)

    @property
    def calls(self) -> CallFilter:
        """The part of the filter that applies to single calls."""
        return CallFilter(str(self.since or "") or None, str(self.until or "") or None, self.model)

    def conditions(self) -> list[ColumnElement[bool]]:
        found: list[ColumnElement[bool]] = []
        if self.project == NO_PROJECT:
            found.append(SESSIONS.c.project.is_(None))
        elif self.project:
            found.append(SESSIONS.c.project == self.project)
        if self.branch:
            found.append(SESSIONS.c.branch == self.branch)
        if self.tag:
            tagged = select(TAGS.c.session).where(TAGS.c.tag == self.tag)
            parents = SESSIONS.alias()
            parent_ids = select(parents.c.id).where(parents.c.key.in_(tagged))
            found.append(or_(SESSIONS.c.key.in_(tagged), SESSIONS.c.subagent_of.in_(parent_ids)))
        if self.since or self.until or self.model:
            # Without a call to go by, a session's own last time and model decide.
            own = [SESSIONS.c.model.icontains(self.model, autoescape=True)] if self.model else []
            if self.since:
                own.append(SESSIONS.c.updated >= start_of(self.since))
            if self.until:
                own.append(SESSIONS.c.updated < start_of(self.until + timedelta(1)))
            found.append(or_(and_(*own), SESSIONS.c.key.in_(select(SPEND.c.session).where(*self.spend_conditions()))))
        return found

    def spend_conditions(self) -> list[ColumnElement[bool]]:
        """Return the same conditions as `calls`, for rows of the spend table."""
        found = [func.instr(func.lower(SPEND.c.model), self.model.lower()) > 0] if self.model else []
        if self.since or self.until:
            found.append(SPEND.c.day.between(str(self.since or EARLIEST), str(self.until or LATEST)))
        return found


def start_of(day: date) -> float:
    """Return the time at which a day starts in the user's time zone."""
    return datetime.combine(day, time()).timestamp()


def parse_day(text: str | None, last: bool = False) -> date | None:
    """Parse a day, as 2026-03-14 or 20260314, or a month, as 2026-03. `last` takes a month's last day for its first."""
    if not text:
        return None
    try:
        is_month = len(text.strip()) == len("2026-03")
        day = date.fromisoformat(text.strip().replace("/", "-") + "-01" * is_month)
    except ValueError:
        raise SpecError(f"{text[:40]!r} is not a date. Write a day as 2026-03-14, or a month as 2026-03.") from None
    day = min(max(day, EARLIEST), LATEST)
    return (day + timedelta(31)).replace(day=1) - timedelta(1) if is_month and last else day
