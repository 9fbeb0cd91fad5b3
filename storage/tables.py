"""The store's tables. The migrations create them, and a test holds the two in step."""

from __future__ import annotations

from typing import Any

from sqlalchemy import JSON, Dialect, MetaData, String, Table, TypeDecorator
from sqlmodel import Field, SQLModel


class AnyText(TypeDecorator[str]):
    """Text that may hold lone surrogates, which SQLite refuses. They are stored as escapes."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value if value is None or value.isascii() else value.encode("utf-8", "backslashreplace").decode()


class StoredRow(SQLModel):
    metadata = MetaData()  # our own, so that an app's `create_all` does not make our tables in its database


class SessionRow(StoredRow, table=True):
    """What the library lists. The session itself is in its pieces."""

    __tablename__ = "sessions"
    key: int = Field(primary_key=True)
    id: str = Field(sa_type=AnyText)
    family: str = Field(sa_type=AnyText)  # the id without its "~" suffix, shared by sessions that open alike
    title: str = Field(sa_type=AnyText)
    title_key: str = Field(sa_type=AnyText)  # case-folded, to sort by
    keywords: str = Field(sa_type=AnyText)  # case-folded, to filter by
    format: str
    source: str = Field(sa_type=AnyText)
    parent: str | None = Field(sa_type=AnyText)
    model: str | None = Field(sa_type=AnyText)
    messages: int
    turns: int
    tokens: int
    started: float | None
    updated: float
    revision: int
    digest: str
    checked: bool
    sparkline: list[float] | None = Field(sa_type=JSON)
    onsets: int | None
    conflicts: int | None
    cost_usd: float | None
    worst: int | None  # onsets and conflicts together
    priced: bool
    cost_estimated: bool
    hit_rate: float | None
    partial_usage: bool
    gaps: dict[str, Any] | None = Field(sa_type=JSON)
    trouble: dict[str, int] | None = Field(sa_type=JSON)
    trouble_count: int | None
    project: str | None = Field(sa_type=AnyText)
    branch: str | None = Field(sa_type=AnyText)
    agent: str | None
    subagent_of: str | None = Field(sa_type=AnyText)  # the stored session at the top of its chain of parents
    context_tokens: int | None  # the sum of its turns' prompt sizes
    cost_partial: bool


class SpendRow(StoredRow, table=True):
    """What one session spent on one model in one local day."""

    __tablename__ = "spend"
    session: int = Field(primary_key=True)
    day: str = Field(primary_key=True)
    model: str = Field(primary_key=True, sa_type=AnyText)
    usd: float
    estimated: bool
    partial: bool


class PieceRow(StoredRow, table=True):
    __tablename__ = "pieces"
    key: int = Field(primary_key=True)
    session: int
    kind: str
    position: int
    digest: bytes
    data: bytes


class TagRow(StoredRow, table=True):
    __tablename__ = "tags"
    session: int = Field(primary_key=True)
    tag: str = Field(primary_key=True, sa_type=AnyText)


class DocumentRow(StoredRow, table=True):
    __tablename__ = "documents"
    key: int = Field(primary_key=True)
    session: int | None
    kind: str = Field(sa_type=AnyText)
    name: str = Field(sa_type=AnyText)
    value: bytes


class AlertRow(StoredRow, table=True):
    __tablename__ = "alerts"
    key: int = Field(primary_key=True)
    session: int
    mark: str = Field(sa_type=AnyText)
    kind: str
    position: int | None
    text: str = Field(sa_type=AnyText)
    time: float | None
    read: bool


class TrashRow(StoredRow, table=True):
    __tablename__ = "trash"
    key: int = Field(primary_key=True)
    kind: str
    name: str = Field(sa_type=AnyText)
    session_id: str | None = Field(sa_type=AnyText)
    family: str | None = Field(sa_type=AnyText)  # this and the source, of a session only
    source: str | None = Field(sa_type=AnyText)
    deleted: float
    data: bytes | None  # None once it is gone for good


class CacheRow(StoredRow, table=True):
    __tablename__ = "cache"
    namespace: str = Field(primary_key=True, sa_type=AnyText)
    key: str = Field(primary_key=True, sa_type=AnyText)
    value: bytes


class UnindexedRow(StoredRow, table=True):
    __tablename__ = "unindexed"
    piece: int = Field(primary_key=True)


class PassageRow(StoredRow, table=True):
    """One message in the search index. Its text is the row of `words` with the same key."""

    __tablename__ = "passages"
    key: int = Field(primary_key=True)
    piece: int
    session: int
    message: str = Field(sa_type=AnyText)


def _table(row: Any) -> Table:
    return StoredRow.metadata.tables[row.__tablename__]


# Queries use the tables, not the classes: an import writes many rows, and needs no object for each.
SESSIONS, PIECES, TAGS, DOCUMENTS = _table(SessionRow), _table(PieceRow), _table(TagRow), _table(DocumentRow)
CACHE, UNINDEXED, PASSAGES = _table(CacheRow), _table(UnindexedRow), _table(PassageRow)
ALERTS, TRASH, SPEND = _table(AlertRow), _table(TrashRow), _table(SpendRow)
