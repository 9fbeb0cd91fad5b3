"""The store: sessions, what was found in them, and what the user saved about them, in one SQLite file."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, true, update

from ctxlab.core.errors import StoreError
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.text.json_values import loads
from ctxlab.storage import documents, listing, saving, search
from ctxlab.storage.alerts import Alerts
from ctxlab.storage.database import KEYS_PER_QUERY, Database
from ctxlab.storage.derived import StoredCosts, StoredTrouble
from ctxlab.storage.documents import StoredCache, Work, add_work, session_row, work_on
from ctxlab.storage.filters import SessionFilter
from ctxlab.storage.listing import ORDERS, Gap, SessionInfo
from ctxlab.storage.paths import default_path
from ctxlab.storage.pieces import to_json
from ctxlab.storage.saving import Saved
from ctxlab.storage.search import Hit
from ctxlab.storage.tables import DOCUMENTS, SESSIONS, TAGS
from ctxlab.storage.trash import Trash, discard
from ctxlab.storage.trends import Trends, trends

__all__ = ["ORDERS", "Hit", "NameTakenError", "Saved", "SessionInfo", "Store", "default_path"]

LOCK_SECONDS = 20.0  # storing a 100 MB log holds the lock for under one

DERIVED_KINDS = ("analysis", "cost")  # documents that can be worked out again
_ANALYSED = SESSIONS.c.key.in_(select(DOCUMENTS.c.session).where(DOCUMENTS.c.kind == "analysis"))


class NameTakenError(StoreError):
    """Something else is saved under that name."""


class Store:
    """Safe to share between threads, and to open from several processes. Each method is one transaction."""

    def __init__(self, path: str | os.PathLike[str] | None = None, *, timeout: float = LOCK_SECONDS) -> None:
        self.path = (default_path() if path is None else Path(path).expanduser()).absolute()
        self._database = Database(self.path, timeout)
        self.cache = StoredCache(self._database)
        self.alerts = Alerts(self._database)
        self.trash = Trash(self._database, self._drafts)
        self.costs = StoredCosts(self._database)
        self.trouble = StoredTrouble(self._database, self.load)

    def close(self) -> None:
        self._database.close()

    @property
    def refusal(self) -> StoreError | None:
        """Why nothing can be saved in it, if that is so. It can still be read."""
        return self._database.refusal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __contains__(self, session_id: str) -> bool:
        with self._database.reading() as connection:
            return connection.execute(select(SESSIONS.c.key).where(SESSIONS.c.id == session_id)).first() is not None

    def held(self, session_ids: Sequence[str]) -> list[str]:
        """Those of these ids that the store has, in their order."""
        with self._database.reading() as connection:
            return [row.id for row in listing.rows_of(connection, select(SESSIONS.c.id), session_ids)]

    def save(self, session: Session, *, overwrite: bool = False) -> Saved:
        """Store a session, and say under which id.

        It replaces a stored one that it continues, and an older copy changes nothing. A different conversation with
        the same id is stored beside it, as `ID~2`, unless `overwrite` is set.
        """
        return self.save_all([session], overwrite=overwrite)[0]

    def save_all(self, sessions: Sequence[Session], *, overwrite: bool = False) -> list[Saved]:
        """`save` each of them, in one transaction."""
        drafts = self._drafts(sessions)
        with self._database.decoding(), self._database.writing() as connection:
            return [saving.save(connection, draft, overwrite) for draft in drafts]

    def _drafts(self, sessions: Sequence[Session]) -> list[saving.Draft]:
        return [saving.Draft(session) for session in sessions]

    def load(self, session_id: str) -> Session:
        with self._database.decoding(), self._database.reading() as connection:
            return saving.stored_session(connection, session_row(connection, session_id))

    def delete(self, session_id: str) -> None:
        """Delete a session past the trash, with its tags, documents and search entries. Its file is not touched."""
        with self._database.writing() as connection:
            connection.execute(delete(SESSIONS).where(SESSIONS.c.id == session_id))

    def info(self, session_id: str) -> SessionInfo:
        with self._database.reading() as connection:
            return listing.infos(connection, [session_row(connection, session_id)])[0]

    def infos(self, session_ids: Sequence[str]) -> list[SessionInfo]:
        """The library rows of those of these sessions that the store has."""
        with self._database.reading() as connection:
            return listing.infos(connection, listing.rows_of(connection, select(SESSIONS), session_ids))

    def sessions(
        self,
        query: str = "",
        order: str = "updated",
        descending: bool = True,
        limit: int | None = None,
        offset: int = 0,
        *,
        chosen: SessionFilter | None = None,
        top_level: bool = False,
    ) -> list[SessionInfo]:
        """The sessions whose title, file name, format, model, tags or messages match `query`, in one of `ORDERS`.

        `top_level` leaves out each subagent whose parent matches too, since `subagents` lists it under that parent.
        """
        statement = select(SESSIONS).where(*self._filters(query, chosen, top_level)).limit(limit).offset(offset)
        statement = statement.order_by(*listing.sort_keys(order, descending))
        with self._database.reading() as connection:
            return listing.infos(connection, connection.execute(statement).all())

    def count(self, query: str = "", *, chosen: SessionFilter | None = None, top_level: bool = False) -> int:
        statement = select(func.count()).select_from(SESSIONS).where(*self._filters(query, chosen, top_level))
        with self._database.reading() as connection:
            return connection.execute(statement).scalar_one()

    def subagents(self, parents: Sequence[str], query: str, chosen: SessionFilter) -> dict[str, list[SessionInfo]]:
        """The matching subagents of each of these sessions, in the order in which they started."""
        statement = select(SESSIONS).where(SESSIONS.c.subagent_of.is_not(None), *self._filters(query, chosen))
        found: dict[str, list[SessionInfo]] = {parent: [] for parent in parents}
        with self._database.reading() as connection:
            for start in range(0, len(parents), KEYS_PER_QUERY):
                some = statement.where(SESSIONS.c.subagent_of.in_(parents[start : start + KEYS_PER_QUERY]))
                for info in listing.infos(connection, connection.execute(some.order_by(SESSIONS.c.started)).all()):
                    found[info.subagent_of or ""].append(info)
        return found

    def ids(self, chosen: SessionFilter, among: Collection[str] = ()) -> list[str]:
        """The ids of the filter's sessions. `among` narrows them to those sessions and their subagents."""
        statement = select(SESSIONS.c.id).where(*chosen.conditions())
        if among:
            statement = statement.where(SESSIONS.c.id.in_(among) | SESSIONS.c.subagent_of.in_(among))
        with self._database.reading() as connection:
            return list(connection.execute(statement).scalars())

    def choices(self, project: str | None = None) -> listing.FilterChoices:
        """The values that a filter can have. The branches are those of `project`, if one is given."""
        with self._database.reading() as connection:
            return listing.choices(connection, project)

    def trends(self, chosen: SessionFilter) -> Trends | None:
        with self._database.reading() as connection:
            return trends(connection, chosen)

    def _filters(
        self, query: str, chosen: SessionFilter | None = None, top_level: bool = False
    ) -> list[ColumnElement[bool]]:
        if query.strip():
            self.index()
        found = listing.matching(query, self.tags()) if query.strip() else []
        found += chosen.conditions() if chosen else []
        if top_level:
            matching = select(SESSIONS.c.id).where(*found).correlate(None)
            found.append(SESSIONS.c.subagent_of.is_(None) | SESSIONS.c.subagent_of.not_in(matching))
        return found

    def set_findings(
        self,
        session_id: str,
        revision: int,
        sparkline: Sequence[float] | None = None,
        onsets: int | None = None,
        conflicts: int | None = None,
        cost_usd: float | None = None,
        *,
        gaps: Mapping[str, Gap] | None = None,
        checked: bool = True,
    ) -> bool:
        """Record what an analysis of this revision found. False if the session has changed or gone since."""
        findings: dict[str, Any] = {
            "checked": checked,
            "gaps": msgspec.to_builtins(gaps) or None,
            "sparkline": None if sparkline is None else [float(point) for point in sparkline],
            "onsets": onsets,
            "conflicts": conflicts,
            "worst": None if onsets is None and conflicts is None else (onsets or 0) + (conflicts or 0),
        }
        if cost_usd is not None:
            findings["cost_usd"] = cost_usd
        statement = update(SESSIONS).where(SESSIONS.c.id == session_id, SESSIONS.c.revision == revision)
        with self._database.caching() as connection:
            return connection.execute(statement, findings).rowcount > 0

    def clear_findings(self, *, drift: bool = True, conflicts: bool = True, analysed_only: bool = False) -> None:
        """Mark sessions as not checked, for when what lies behind their findings changes."""
        cleared: dict[str, Any] = dict(saving.NO_FINDINGS)
        if not drift:
            cleared |= {"sparkline": SESSIONS.c.sparkline, "onsets": SESSIONS.c.onsets, "worst": SESSIONS.c.onsets}
        if not conflicts:
            cleared |= {"conflicts": SESSIONS.c.conflicts, "worst": SESSIONS.c.conflicts}
        stale = [f"$.{kind}" for kind, is_stale in (("drift", drift), ("conflicts", conflicts)) if is_stale]
        cleared["gaps"] = func.json_remove(SESSIONS.c.gaps, *stale)
        if stale:
            with self._database.caching() as connection:
                connection.execute(update(SESSIONS).where(_ANALYSED if analysed_only else true()).values(cleared))

    def unchecked(self, *, analysed_before: bool = False) -> list[str]:
        """The ids of the sessions whose findings are missing, the newest first."""
        statement = select(SESSIONS.c.id).where(~SESSIONS.c.checked).order_by(SESSIONS.c.updated.desc())
        with self._database.reading() as connection:
            return list(connection.execute(statement.where(_ANALYSED) if analysed_before else statement).scalars())

    def count_unchecked(self) -> int:
        statement = select(func.count()).select_from(SESSIONS).where(~SESSIONS.c.checked)
        with self._database.reading() as connection:
            return connection.execute(statement).scalar_one()

    def index(self, progress: Progress = no_progress) -> None:
        """Bring the search index up to date. A search does so itself; calling this sooner spares it the wait."""
        search.catch_up(self._database, progress)

    def search(
        self,
        query: str,
        limit: int = 50,
        session_id: str | None = None,
        *,
        chosen: SessionFilter | None = None,
        offset: int = 0,
    ) -> list[Hit]:
        """The messages with every word and "quoted phrase" of the query, the best first. A session's are in order."""
        self.index()
        with self._database.reading() as connection:
            return search.hits(connection, query, _within(session_id, chosen), limit, offset, session_id is None)

    def count_hits(self, query: str, session_id: str | None = None, *, chosen: SessionFilter | None = None) -> int:
        self.index()
        with self._database.reading() as connection:
            return search.count_hits(connection, query, _within(session_id, chosen))

    def set_tags(self, session_id: str, tags: Iterable[str]) -> None:
        with self._database.writing() as connection:
            key = session_row(connection, session_id).key
            connection.execute(delete(TAGS).where(TAGS.c.session == key))
            _add_tags(connection, key, tags)

    def change_tags(self, session_ids: Iterable[str], add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
        """Add and remove tags. Other tags stay, even those that another program has just added."""
        with self._database.writing() as connection:
            for session_id in session_ids:
                key = session_row(connection, session_id).key
                connection.execute(delete(TAGS).where(TAGS.c.session == key, TAGS.c.tag.in_(remove)))
                _add_tags(connection, key, add)

    def work(self, session_id: str) -> Work:
        """What a user has done with the session."""
        with self._database.reading() as connection:
            return work_on(connection, session_row(connection, session_id).key)

    def add_work(self, session_id: str, work: Work) -> Counter[str]:
        with self._database.writing() as connection:
            return add_work(connection, session_id, work)

    def tags(self) -> list[str]:
        """Every tag in use."""
        with self._database.reading() as connection:
            return list(connection.execute(select(TAGS.c.tag).distinct().order_by(TAGS.c.tag)).scalars())

    def put_doc(self, kind: str, name: str, value: Any, session_id: str | None = None) -> None:
        """Keep a JSON value under a kind and a name, for one session or for the whole store."""
        data = to_json(value)
        with self._writing(kind) as connection:
            documents.write(connection, kind, name, session_id, data)

    def put_named(self, kind: str, name: str, value: Any, session_id: str | None = None, replace: bool = False) -> None:
        """`put_doc` for what a user names. A different value is replaced only if asked, and then goes to the trash."""
        data = to_json(value)
        with self._database.writing() as connection:
            if documents.read_one(connection, kind, name, session_id) not in (None, data):
                if not replace:
                    raise NameTakenError(f"There is already another {kind} named “{name}”.")
                discard(connection, kind, name, session_id)
            documents.write(connection, kind, name, session_id, data)

    def put_beside(self, kind: str, name: str, value: Any) -> bool:
        """`put_doc`, but as "NAME (2)" if another value has the name. Returns whether the value is new here."""
        with self._database.writing() as connection:
            return documents.add_new(connection, kind, name, None, to_json(value))

    def change_doc(self, kind: str, name: str, change: Callable[[Any], Any], session_id: str | None = None) -> None:
        """Replace a value with what `change` makes of it. No other write can come between."""
        with self._database.writing() as connection:
            data = documents.read_one(connection, kind, name, session_id)
            with self._database.decoding():
                value = None if data is None else loads(data)
            documents.write(connection, kind, name, session_id, to_json(change(value)))

    def get_doc(self, kind: str, name: str, session_id: str | None = None) -> Any:
        """The value, or None if there is none."""
        with self._database.decoding(), self._database.reading() as connection:
            data = documents.read_one(connection, kind, name, session_id)
            return None if data is None else loads(data)

    def docs(self, kind: str, session_id: str | None = None) -> dict[str, Any]:
        """The values of one kind by name, in the order in which they were last put."""
        with self._database.decoding(), self._database.reading() as connection:
            return {name: loads(data) for name, data in documents.read(connection, kind, session_id).items()}

    def docs_by_session(self, kind: str, name: str) -> dict[str, bytes]:
        """Every session's value under this kind and name, by its id, as JSON."""
        statement = select(SESSIONS.c.id, DOCUMENTS.c.value).join(DOCUMENTS, DOCUMENTS.c.session == SESSIONS.c.key)
        with self._database.reading() as connection:
            rows = connection.execute(statement.where(DOCUMENTS.c.kind == kind, DOCUMENTS.c.name == name))
            return {row.id: row.value for row in rows}

    def delete_doc(self, kind: str, name: str, session_id: str | None = None) -> None:
        with self._writing(kind) as connection:
            documents.write(connection, kind, name, session_id, None)

    def _writing(self, kind: str) -> AbstractContextManager[Connection]:
        return self._database.caching() if kind in DERIVED_KINDS else self._database.writing()


def _add_tags(connection: Connection, session: int, tags: Iterable[str]) -> None:
    if names := {" ".join(tag.split()) for tag in tags} - {""}:
        connection.execute(insert(TAGS).prefix_with("OR IGNORE"), [{"session": session, "tag": name} for name in names])


def _within(session_id: str | None, chosen: SessionFilter | None) -> list[ColumnElement[bool]]:
    return [*(chosen.conditions() if chosen else []), *([] if session_id is None else [SESSIONS.c.id == session_id])]
