"""The library's rows: light facts about sessions, filtered and sorted without reading any."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct, convert
from sqlalchemy import ColumnElement, Connection, Row, Select, and_, func, or_, select

from ctxlab.core.billing.report import NO_PROJECT
from ctxlab.core.errors import SpecError
from ctxlab.core.text.secrets import masked
from ctxlab.core.text.wording import Certainty, certainty_of
from ctxlab.storage import search
from ctxlab.storage.database import KEYS_PER_QUERY
from ctxlab.storage.filters import EARLIEST, LATEST, SessionFilter
from ctxlab.storage.tables import SESSIONS, SPEND, TAGS

_C = SESSIONS.c
_ORDER_COLUMNS: dict[str, ColumnElement[Any]] = {
    **{name: _C[name] for name in ("updated", "messages", "tokens", "conflicts")},
    "worst": func.coalesce(_C.worst + _C.trouble_count, _C.worst, _C.trouble_count),  # as in its index
    "title": _C.title_key,
    "cost": _C.cost_usd,
    "hit_rate": _C.hit_rate,
    "trouble": _C.trouble_count,
    "project": _C.project,
}
ORDERS = tuple(_ORDER_COLUMNS)


class Gap(Struct, frozen=True):
    """Why a check gave no answer, or only part of one."""

    state: Literal["failed", "incomplete"]
    reason: str


class SessionInfo(Struct, frozen=True):
    """A row of the library."""

    id: str
    title: str  # with any secret masked
    format: str
    source: str
    parent: str | None
    model: str | None
    messages: int
    turns: int
    tokens: int  # estimated, of all its messages
    started: float | None
    updated: float  # when its last message was sent or, without times, when it was stored
    revision: int
    digest: str  # of its content, whatever file it came from
    checked: bool  # whether the findings below were set for this revision; one that is None was not checked
    sparkline: list[float] | None
    onsets: int | None
    conflicts: int | None
    cost_usd: float | None  # all its own calls; None until it is priced, or if it made none
    tags: tuple[str, ...]
    gaps: dict[str, Gap]  # by check: "drift" or "conflicts"
    priced: bool = False
    cost_estimated: bool = False
    cost_partial: bool = False
    hit_rate: float | None = None  # the share of its recorded prompt tokens that the cache served
    trouble: dict[str, int] | None = None  # how many findings of each kind; None until they are counted
    project: str | None = None  # this and the next three are set when it is priced
    branch: str | None = None
    agent: str | None = None
    subagent_of: str | None = None

    @property
    def certainty(self) -> Certainty:
        return certainty_of(self.cost_estimated, self.cost_partial)


class FilterChoices(NamedTuple):
    projects: list[str]
    branches: list[str]
    models: list[str]
    months: list[str]  # as 2026-03


def choices(connection: Connection, project: str | None) -> FilterChoices:
    def distinct(column: ColumnElement[Any], *conditions: ColumnElement[bool]) -> list[Any]:
        return list(connection.execute(select(column).where(*conditions).distinct().order_by(column)).scalars())

    projects = distinct(_C.project)
    named = sorted(filter(None, projects), key=str.casefold)
    branches = distinct(_C.branch, _C.branch.is_not(None), *SessionFilter(project=project).conditions())
    days = distinct(SPEND.c.day, SPEND.c.day.between(str(EARLIEST), str(LATEST)))
    named += [NO_PROJECT] * (bool(named) and None in projects)
    return FilterChoices(named, branches, distinct(SPEND.c.model), sorted({day[:7] for day in days}))


def sort_keys(order: str, descending: bool) -> list[Any]:
    if order not in ORDERS:
        raise SpecError(f"Sessions cannot be sorted by {order!r}. Choose from: {', '.join(ORDERS)}.")
    columns = [_ORDER_COLUMNS[order], SESSIONS.c.key]
    return [column.desc() if descending else column for column in columns]


def matching(query: str, tags_in_use: Sequence[str]) -> list[ColumnElement[bool]]:
    tagged = select(TAGS.c.session)
    conditions = []
    if terms := search.terms(query):
        named = and_(*(SESSIONS.c.keywords.contains(term.casefold(), autoescape=True) for term in terms))
        wanted = [search.folded(term.removeprefix("#")) for term in terms]
        like = [name for name in tags_in_use if all(term in search.folded(name) for term in wanted)]
        found = search.sessions_with(query).union(tagged.where(TAGS.c.tag.in_(like[:KEYS_PER_QUERY])))
        conditions.append(
            or_(
                named,
                SESSIONS.c.id == query.strip(),
                SESSIONS.c.subagent_of == query.strip(),
                SESSIONS.c.key.in_(found),
            )
        )
    return conditions


def rows_of(connection: Connection, statement: Select[Any], session_ids: Sequence[str]) -> list[Row[Any]]:
    """What `statement` selects of these sessions, in their order."""
    found: dict[str, Row[Any]] = {}
    for start in range(0, len(session_ids), KEYS_PER_QUERY):
        some = statement.where(SESSIONS.c.id.in_(session_ids[start : start + KEYS_PER_QUERY]))
        found.update((row.id, row) for row in connection.execute(some))
    return [found[session_id] for session_id in session_ids if session_id in found]


def infos(connection: Connection, rows: Sequence[Row[Any]]) -> list[SessionInfo]:
    tags = defaultdict(list)
    for start in range(0, len(rows), KEYS_PER_QUERY):
        keys = [row.key for row in rows[start : start + KEYS_PER_QUERY]]
        for key, tag in connection.execute(select(TAGS).where(TAGS.c.session.in_(keys)).order_by(TAGS.c.tag)):
            tags[key].append(tag)
    fields = [name for name in SessionInfo.__struct_fields__ if name not in ("title", "tags", "gaps")]
    return [
        SessionInfo(
            **{name: getattr(row, name) for name in fields},
            title=masked(row.title),
            tags=tuple(tags[row.key]),
            gaps=convert(row.gaps or {}, dict[str, Gap]),
        )
        for row in rows
    ]
