"""The schema's history: one numbered SQL file per version. A released file is never edited."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ctxlab.core.errors import StoreError
from ctxlab.core.formats.export.writing import OWNER_ONLY

APPLICATION_ID = int.from_bytes(b"ctxl", "big")  # marks the file as ours, so that no other database is migrated
SCRIPTS = sorted(Path(__file__).parent.glob("[0-9]*.sql"))


def version_of(connection: sqlite3.Connection, path: Path) -> int:
    """The store's schema version, 0 for an empty file. Refuses a file that this release must not touch."""
    # One statement, so that another process cannot create the store between the answers.
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise StoreError(f"{path} is another program's database, not a Context Lab store. It was left untouched.")
    if version > len(SCRIPTS):
        raise StoreError(
            f"{path} was written by a newer release of Context Lab (schema {version}; this one reads up to "
            f"{len(SCRIPTS)}). Upgrade ctxlab, or name another store with --db. It was left untouched."
        )
    return int(version)


def migrate(connection: sqlite3.Connection, path: Path, back_up: bool = True) -> None:
    """Bring the store up to date. It follows a backup, and happens whole or not at all."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        version = version_of(connection, path)  # under the lock: another process may have got here first
        if back_up and 0 < version < len(SCRIPTS):
            _back_up(path, version)
        for script in SCRIPTS[version:]:
            for statement in _statements(script.read_text(encoding="utf-8")):
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(SCRIPTS)}")


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit first, so a script is run one statement at a time."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


def _back_up(path: Path, version: int) -> None:
    backup = path.with_name(f"{path.name}.v{version}.bak")
    partial = backup.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    partial.touch(OWNER_ONLY)
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(partial)) as target:
        source.backup(target)
    os.replace(partial, backup)
