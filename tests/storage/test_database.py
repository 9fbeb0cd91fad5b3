"""The file itself: old stores, migrations, damage, locks and other processes."""

import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from ctxlab.core import formats
from ctxlab.core.errors import StoreError
from ctxlab.core.model import Compaction, Usage
from ctxlab.storage import migrations
from ctxlab.storage.alerts import Finding
from ctxlab.storage.filters import SessionFilter
from ctxlab.storage.store import Store
from ctxlab.storage.tables import StoredRow
from tests.support.transcripts import ANSWER, EXAMPLES, gist, jsonl, read_one, values_in

FIXTURES = Path(__file__).parent / "fixtures"
IMPORT = """
import sys
from ctxlab.core import formats
from ctxlab.storage.store import Store
print("ready", flush=True)
for path in sys.stdin:
    with Store(path.strip()) as store:
        for session in formats.read(sys.argv[1]):
            store.save(session)
            print("stored", flush=True)
"""


@pytest.fixture
def path(tmp_path):
    """A copy of the store that the first release wrote."""
    return Path(shutil.copy(FIXTURES / "schema-1.db", tmp_path / "store.db"))


def run(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def test_the_migrations_make_the_tables_that_the_code_expects(tmp_path):
    with Store(tmp_path / "new.db") as store:
        assert run(store.path, "PRAGMA journal_mode") == [("wal",)]
        for name, table in StoredRow.metadata.tables.items():
            assert [column[1] for column in run(store.path, f"PRAGMA table_info({name})")] == list(table.c.keys())


def test_a_store_of_the_first_schema_opens_with_everything_in_it(path):
    with Store(path) as store:
        (row,) = store.sessions(chosen=SessionFilter(tag="kept"))
        session = store.load(row.id)
        assert gist(session)[:4] == gist(read_one(EXAMPLES["claude-code"]))
        assert (session.messages[1].usage, session.compactions) == (
            Usage(100, 5, 90, 7, id="m1"),
            (Compaction(4, (), (), 900),),
        )
        assert values_in(formats.write(session))[:7] == values_in(EXAMPLES["claude-code"])
        assert (row.onsets, row.sparkline, store.docs("plan", row.id)) == (1, [0.9, 0.4], {"short": {"drop": ["r1"]}})
        assert store.cache.get_many("model", ["key"]) == {"key": b"value"}
        assert [hit.snippet for hit in store.search("one espresso")] == [ANSWER]
        assert store.load(store.sessions("half")[0].id).messages[0].text == "half \ud83d"


def test_a_store_of_the_third_schema_keeps_its_alerts_and_its_trash(tmp_path):
    with Store(shutil.copy(FIXTURES / "schema-3.db", tmp_path / "store.db")) as store:
        assert [(alert.text, alert.read) for alert in store.alerts.newest()] == [("The port changed.", False)]
        assert store.info("stays").gaps["drift"].reason == "No model."
        for item in store.trash.contents():
            store.trash.restore(item.key)
        assert (store.load("deleted").messages[0].text, store.info("deleted").tags) == ("Hello, deleted.", ("kept",))
        assert store.docs("plan", "deleted") == {"short": {"spec": "mask"}}


def test_what_the_first_release_had_alerted_is_not_raised_again(path):
    run(path, """INSERT INTO documents SELECT NULL, key, 'alerts', 'raised', CAST('["old"]' AS BLOB) FROM sessions""")
    with Store(path) as store:
        (row,) = store.sessions(chosen=SessionFilter(tag="kept"))
        store.alerts.add(row.id, [Finding(mark, "conflict", 1, mark) for mark in ("old", "new")])
        assert [alert.text for alert in store.alerts.newest()] == ["new"]
        assert (store.alerts.count(), store.trash.contents(), row.gaps) == (1, [], {})


def add_migration(monkeypatch, tmp_path, sql):
    script = tmp_path / "next.sql"
    script.write_text(sql)
    monkeypatch.setattr(migrations, "SCRIPTS", [*migrations.SCRIPTS, script])


def test_a_migration_follows_a_backup(path, tmp_path, monkeypatch):
    add_migration(monkeypatch, tmp_path, "DELETE FROM tags;\n")
    with Store(path) as store:
        assert (store.tags(), store.count()) == ([], 2)
    assert run(tmp_path / "store.db.v1.bak", "SELECT tag FROM tags") == [("kept",)]


def test_a_migration_that_fails_changes_nothing(path, tmp_path, monkeypatch):
    add_migration(monkeypatch, tmp_path, "DELETE FROM tags;\nDROP TABLE absent;\n")
    with pytest.raises(StoreError, match="absent"):
        Store(path)
    assert run(path, "SELECT tag FROM tags") == [("kept",)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: run(path, "PRAGMA user_version = 99"), "newer release"),
        (lambda path: run(path, "PRAGMA application_id = 0"), "another program's"),
        (lambda path: path.write_bytes(b"Dear diary, " * 99), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
    ],
)
def test_a_store_that_cannot_be_used_is_left_untouched(path, spoil, cause):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=rf"store\.db.*{cause}"):
        Store(path)
    assert path.read_bytes() == before


def test_a_store_that_a_newer_release_migrates_meanwhile_is_not_written(path):
    with Store(path) as store:
        run(path, "PRAGMA user_version = 99")
        with pytest.raises(StoreError, match="newer release"):
            store.put_doc("settings", "a", 1)


@pytest.mark.parametrize("kind", ["header", "messages"])  # one is compressed
def test_damage_inside_a_session_is_noticed(path, kind):
    run(path, f"UPDATE pieces SET data = substr(data, 1, 50) WHERE kind = '{kind}'")
    with Store(path) as store, pytest.raises(StoreError, match="damaged"):
        store.load(store.sessions(chosen=SessionFilter(tag="kept"))[0].id)


def test_a_store_with_a_bad_page_is_read_but_never_written(path):
    ((page,),), ((size,),) = (
        run(path, "SELECT rootpage FROM sqlite_master WHERE name = 'cache'"),
        run(path, "PRAGMA page_size"),
    )
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    before = path.read_bytes()
    with Store(path) as store:
        assert store.count() == 2
        with pytest.raises(StoreError, match=r"store\.db is damaged"):
            store.save(read_one(EXAMPLES["pi"]))
    assert path.read_bytes() == before


def test_a_folder_is_no_store(tmp_path):
    with pytest.raises(StoreError, match="cannot be used"):
        Store(tmp_path)


def test_a_locked_store_can_be_read_and_says_why_it_cannot_be_written(path):
    Store(path).close()
    with closing(sqlite3.connect(path)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with Store(path, timeout=0.05) as store:
            assert store.count() == 2
            with pytest.raises(StoreError, match="locked by another program"):
                store.save(read_one(EXAMPLES["pi"]))


@pytest.fixture
def dataset(tmp_path):
    rows = [{"messages": [{"role": "user", "content": f"{n} {m} " * 200} for m in range(70)]} for n in range(30)]
    (tmp_path / "rows.jsonl").write_bytes(jsonl(*rows))
    return tmp_path / "rows.jsonl"


def importers(count, dataset):
    command = [sys.executable, "-c", IMPORT, dataset]
    started = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(count)
    ]
    assert [process.stdout.readline() for process in started] == ["ready\n"] * count
    return started


def begin(process, path):
    process.stdin.write(f"{path}\n")
    process.stdin.flush()


def test_a_killed_import_leaves_whole_sessions_and_completes_when_run_again(tmp_path, dataset):
    expected, chance = {session.id: session for session in formats.read(dataset)}, random.Random(1)
    for attempt, process in enumerate(importers(6, dataset)):
        path = tmp_path / f"{attempt}.db"
        with process:
            begin(process, path)
            for _ in range(attempt * 4):  # the first is killed while it creates the store
                process.stdout.readline()
            time.sleep(chance.uniform(0, 0.01))
            process.kill()
        with Store(path) as store:
            assert store.count() >= attempt * 4
            assert all(store.load(row.id) == expected[row.id] for row in store.sessions())
            assert {store.save(session).status for session in expected.values()} <= {"added", "unchanged"}
            assert store.count() == len(expected)
        assert run(path, "PRAGMA integrity_check") == [("ok",)]


def test_processes_create_and_fill_one_store_while_another_has_it_open(tmp_path, dataset):
    processes = importers(3, dataset)
    for process in processes:
        begin(process, tmp_path / "store.db")
    with Store(tmp_path / "store.db") as store:
        for process in processes:
            store.search("7")
            process.communicate()
        assert ([process.returncode for process in processes], store.count()) == ([0, 0, 0], 30)
