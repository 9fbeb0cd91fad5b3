"""Removes what is left of erased sessions from a store and from its backups.

It uses plain SQL, because a backup has an older schema and must not be migrated.
"""

from __future__ import annotations

import glob
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from ctxlab.core.errors import StoreError
from ctxlab.core.text.json_values import loads
from ctxlab.storage.pieces import to_json

ERASED = "Erased session"


def scrub(store: Path, session_ids: Collection[str], timeout: float) -> None:
    """Remove all that quotes these sessions, and rewrite each file so that no deleted byte stays in it."""
    for path in (store, *store.parent.glob(f"{glob.escape(store.name)}.v*.bak")):
        try:
            with closing(sqlite3.connect(path, timeout)) as connection:
                connection.execute("PRAGMA foreign_keys = ON")
                with connection:
                    if session_ids:
                        _remove_quotes(connection, session_ids)
                connection.execute("VACUUM")
                if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise sqlite3.OperationalError("another program is reading it")
        except sqlite3.Error as error:
            raise StoreError(f"Erased text stays in the bytes of {path} until the next erase: {error}.") from error


def _remove_quotes(connection: sqlite3.Connection, session_ids: Collection[str]) -> None:
    rows = [(id,) for id in session_ids]
    connection.executemany("DELETE FROM sessions WHERE id = ?", rows)
    connection.execute("DELETE FROM cache")  # its keys are hashes, so one session's entries cannot be told apart
    connection.execute("DELETE FROM documents WHERE kind = 'cost' AND session IS NULL")
    connection.execute("INSERT INTO words (words) VALUES ('optimize')")  # the index keeps deleted words until a merge
    comparisons = {"documents": "value"}
    if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'trash'").fetchone():
        comparisons["trash"] = "data"
        connection.executemany("DELETE FROM trash WHERE session_id = ? AND kind != 'session'", rows)
        connection.executemany("UPDATE trash SET name = '', data = NULL WHERE session_id = ?", rows)
    for table, column in comparisons.items():
        for key, value in connection.execute(f"SELECT key, {column} FROM {table} WHERE kind = 'comparison'").fetchall():
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE key = ?", (_unquoted(value, session_ids), key))


def _unquoted(value: bytes, session_ids: Collection[str]) -> bytes:
    """A saved comparison keeps these sessions' figures, and loses their text."""
    comparison = loads(value)
    for outcome in comparison.get("outcomes", ()):
        if outcome["session_id"] in session_ids:
            outcome.update(title=ERASED, misses=[], pins=[], answers=[])
            for summary in (outcome["summary"], *comparison["summaries"]):
                summary["notes"] = [note for note in summary["notes"] if not note.startswith("Turn ")]
    for failure in comparison.get("failures", ()):
        if failure["session_id"] in session_ids:
            failure.update(where=ERASED, cause="it could not be replayed")
    return to_json(comparison)
