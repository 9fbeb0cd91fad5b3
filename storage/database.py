"""The SQLite file: opening it, transactions, and saying plainly what went wrong."""

from __future__ import annotations

import sqlite3
import tempfile
import time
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
_BUSY = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED


def _code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class Database:
    """Connections for any thread. Readers never wait; writers take turns, in this process and across processes."""

    def __init__(self, path: Path, timeout: float) -> None:
        self.path, self.timeout = path, timeout
        self._checked = False
        self._file = path
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        self._refusal: StoreError | None = None  # why nothing can be written
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(OWNER_ONLY)
            with closing(self._connect()) as connection:
                if (version := migrations.version_of(connection, path)) < len(migrations.SCRIPTS):
                    self._migrate(connection, version)
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1)

    def _migrate(self, connection: sqlite3.Connection, version: int) -> None:
        """An older store that cannot be written, since it is damaged or its disk is full, is read through a copy."""
        try:
            with self._explained():
                self._check(connection)
                self._use_wal(connection)
                migrations.migrate(connection, self.path)
        except StoreError as error:
            if not version or _code(error.__cause__) in _BUSY:
                raise
            self._refusal, self._copy = error, tempfile.TemporaryDirectory()
            self._file = Path(self._copy.name, self.path.name)
            with closing(self._connect()) as copy:
                connection.backup(copy)
                migrations.migrate(copy, self.path, back_up=False)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._file, self.timeout, isolation_level=None, check_same_thread=False)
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
        return self._transaction(write=True)

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Connection]:
        if write and self._refusal:
            raise self._refusal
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
            self._copy.cleanup()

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
