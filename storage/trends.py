"""Spend, context size and findings by week, for a period and the one before it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, fields
from datetime import date, timedelta
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, case, func, select

from ctxlab.core.text.wording import Certainty, certainty_of
from ctxlab.storage.filters import EARLIEST, LATEST, SessionFilter, start_of
from ctxlab.storage.tables import SESSIONS, SPEND


@dataclass
class PeriodFigures:
    """Sums over some days. Spend counts on the day of each call, and the rest on the day that a session ended."""

    usd: float = 0.0
    estimated: int = 0
    partial: int = 0
    sessions: int = 0
    turns: int = 0
    context_tokens: int = 0
    onsets: int = 0
    drift_checked: int = 0  # how many of the sessions had this check, and likewise for the next two
    conflicts: int = 0
    conflicts_checked: int = 0
    trouble: int = 0
    trouble_checked: int = 0

    @property
    def certainty(self) -> Certainty:
        return certainty_of(self.estimated, self.partial)

    def add(self, other: PeriodFigures) -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name) + getattr(other, field.name))


class Trends(NamedTuple):
    since: date
    until: date
    weeks: dict[date, PeriodFigures]  # by Monday, in order, from the first week with a session to the last
    now_since: date  # `since` or, for a period with no start, its middle
    now: PeriodFigures
    before: PeriodFigures  # the same number of days, just before `now_since`


def trends(connection: Connection, chosen: SessionFilter) -> Trends | None:
    """Return the filter's trends, or None if no dated session matches.

    A period with no start has nothing before it, so its second half is compared with its first.
    """
    timeless = replace(chosen, since=None, until=None)
    conditions = [*timeless.conditions(), SESSIONS.c.started.is_not(None)]
    span = select(func.min(SESSIONS.c.started), func.max(SESSIONS.c.updated))
    span = span.where(SESSIONS.c.updated.between(start_of(EARLIEST), start_of(LATEST)))
    earliest, latest = connection.execute(span.where(*conditions)).one()
    if latest is None:
        return None
    until = chosen.until or max(date.fromtimestamp(latest), chosen.since or EARLIEST)
    since = chosen.since or min(until, date.fromtimestamp(min(max(earliest, start_of(EARLIEST)), latest)))
    now_since = chosen.since or until - timedelta((until - since).days // 2)
    both = replace(chosen, since=max(EARLIEST, now_since - (until - now_since) - timedelta(1)), until=until)
    weeks: dict[date, PeriodFigures] = defaultdict(PeriodFigures)
    now, before = PeriodFigures(), PeriodFigures()
    for day, figures in _by_day(connection, both):
        (now if day >= now_since else before).add(figures)
        if day >= since:
            weeks[_monday(day)].add(figures)
    mondays = [min(weeks) + timedelta(n) for n in range(0, (max(weeks) - min(weeks)).days + 1, 7)] if weeks else []
    return Trends(since, until, {monday: weeks[monday] for monday in mondays}, now_since, now, before)


def _monday(day: date) -> date:
    return day - timedelta(day.weekday())


def _by_day(connection: Connection, chosen: SessionFilter) -> list[tuple[date, PeriodFigures]]:
    assert chosen.since and chosen.until
    c = SESSIONS.c
    spend = select(SPEND.c.day, func.sum(SPEND.c.usd), func.max(SPEND.c.estimated), func.max(SPEND.c.partial))
    spend = spend.where(*chosen.spend_conditions()).group_by(SPEND.c.day)
    if of_sessions := replace(chosen, since=None, until=None, model=None).conditions():
        spend = spend.where(SPEND.c.session.in_(select(c.key).where(*of_sessions)))
    days = [(date.fromisoformat(day), PeriodFigures(*sums)) for day, *sums in connection.execute(spend)]
    ended = func.date(c.updated, "unixepoch", "localtime")
    sums = [func.count(), func.total(case((c.context_tokens > 0, c.turns))), func.total(c.context_tokens)]
    for found in (c.onsets, c.conflicts, c.trouble_count):
        sums += [func.total(found), func.count(found)]
    in_period = c.updated >= start_of(chosen.since), c.updated < start_of(chosen.until + timedelta(1))
    conditions = replace(chosen, since=None, until=None).conditions()
    sessions = select(ended, *sums).where(c.started.is_not(None), *in_period, *conditions).group_by(ended)
    for day, *counts in connection.execute(sessions):
        days.append((date.fromisoformat(day), PeriodFigures(0.0, 0, 0, *map(int, counts))))
    return days
