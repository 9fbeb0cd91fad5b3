"""The SQLite file: opening it, transactions, and saying plainly what went wrong."""

from __future__ import annotations

import errno
import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from ctxlab.core.errors import StoreError
from ctxlab.core.formats.export.writing import OWNER_ONLY
from ctxlab.storage import migrations

WAL_BYTES = 64 * 1024**2  # the write-ahead log is cut back to this after a large import
RETRY_SECONDS = 0.02
KEYS_PER_QUERY = 900  # older builds of SQLite take 999 parameters
CHECKED_BYTES = 500 * 1024**2  # looking through a larger file would hold up every command for seconds
_JOURNAL_MODE = slice(18, 20)  # of the file's header
_BUSY = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED
_UNWRITABLE = sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR


def _code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def open_unchanged(path: Path) -> sqlite3.Connection:
    """Open a store read-only. If nobody else has it open, a plain read would leave two new files beside it."""
    log = Path(f"{path.resolve()}-wal")
    mode = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)


class Database:
    """Connections for any thread. Readers never wait; writers take turns, in this process and across processes.

    A store that cannot be written, since it is read-only or its disk is full, is read through a copy in memory.
    """

    def __init__(self, path: Path, timeout: float) -> None:
        self.path, self.timeout = path, timeout
        self._checked = False
        self._file: Path | str = path
        self._copy: sqlite3.Connection | None = None  # a copy in memory lasts as long as a connection to it
        self.refusal: StoreError | None = None  # why nothing can be written
        try:
            self._open()
        except StoreError as error:
            if not self._can_be_copied(error):
                raise
            self._open_copy(error)
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1)

    def _open(self) -> None:
        self._version = 0
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(OWNER_ONLY)
            if not os.access(self.path, os.W_OK):  # SQLite would open it, and fail at the first search
                raise PermissionError(errno.EACCES, "it is read-only")
            with closing(self._connect()) as connection:
                self._version = migrations.version_of(connection, self.path)
                if self._version < len(migrations.SCRIPTS):
                    self._check(connection)
                    self._use_wal(connection)
                    migrations.migrate(connection, self.path)

    def _can_be_copied(self, error: StoreError) -> bool:
        """Whether it is only that the store cannot be written, or is an older one too damaged to migrate."""
        cause = error.__cause__
        if isinstance(cause, OSError):
            return cause.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.EDQUOT)
        is_unwritable = _code(cause) in _UNWRITABLE and self.path.is_file()
        return is_unwritable or (0 < self._version < len(migrations.SCRIPTS) and _code(cause) not in _BUSY)

    def _open_copy(self, refusal: StoreError) -> None:
        self.refusal, self._file, self._checked = refusal, f"file:/{uuid.uuid4().hex}?vfs=memdb", True
        with self._explained():
            self._copy = self._connect()
            if os.path.isfile(self.path) and self.path.stat().st_size:
                with (
                    closing(open_unchanged(self.path)) as source,
                    closing(sqlite3.connect(":memory:")) as between,
                ):
                    pages = bytearray(source.serialize())
                    pages[_JOURNAL_MODE] = b"\x01\x01"  # memory can have no write-ahead log
                    between.deserialize(pages)
                    between.backup(self._copy)
            migrations.version_of(self._copy, self.path)
            migrations.migrate(self._copy, self.path, back_up=False)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._file, self.timeout, isolation_level=None, check_same_thread=False, uri=True)
        try:
            # With WAL, NORMAL can lose the last commits in a power cut but never damages the file.
            for pragma in ("foreign_keys = ON", "synchronous = NORMAL", f"journal_size_limit = {WAL_BYTES}"):
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _check(self, connection: sqlite3.Connection) -> None:
        """Look for damage before the first write, which could spread it. What is sound can still be read."""
        if not self._checked and self.path.stat().st_size <= CHECKED_BYTES:
            (finding,) = connection.execute("PRAGMA quick_check(1)").fetchone()
            if finding != "ok":
                raise self._damaged(finding.splitlines()[-1])
        self._checked = True

    def _use_wal(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:  # this pragma does not wait for a lock by itself
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_SECONDS)

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees the store as it stood at one moment."""
        return self._transaction(write=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that holds the write lock from its start, so that what it reads stays true."""
        if self.refusal:
            raise self.refusal
        return self._transaction(write=True)

    def caching(self) -> AbstractContextManager[Connection]:
        """A write transaction for derived data, which may go to the in-memory copy of a read-only store."""
        return self._transaction(write=True)

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Connection]:
        with self._explained(), self._engine.begin() as connection:
            driver = connection.connection.driver_connection
            assert driver is not None
            if write:
                self._check(driver)
            driver.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if write and driver.execute("PRAGMA user_version").fetchone()[0] != len(migrations.SCRIPTS):
                migrations.version_of(driver, self.path)  # a newer release has migrated it since we opened it
            yield connection

    def close(self) -> None:
        self._engine.dispose()
        if self._copy:
            self._copy.close()

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Around code that decodes what was stored, where a ValueError means damage."""
        try:
            yield
        except ValueError as error:
            raise self._damaged(error) from error

    def _damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"The store {self.path} is damaged or is not a database ({cause}). It was left untouched. "
            "Move it aside, or name another store with --db. Importing it may then rescue some of its sessions."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, DBAPIError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            code = _code(cause)
            if code in _BUSY:
                raise StoreError(
                    f"The store {self.path} is locked by another program, and stayed so for {self.timeout:g} s. "
                    "Nothing was changed. Try again when that program has finished."
                ) from error
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damaged(cause) from error
            raise StoreError(f"The store {self.path} cannot be used: {cause}.") from error
        except OSError as error:
            raise StoreError(f"The store {self.path} cannot be used: {error.strerror or error}.") from error
