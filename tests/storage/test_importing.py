import gc
import sqlite3
from contextlib import closing

import pytest

import ctxlab
from ctxlab.storage.importing import Importer
from ctxlab.storage.store import Store
from tests.support.transcripts import EXAMPLES, jsonl, read_one


@pytest.fixture
def other(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    with Store(folder / "other.db") as store:
        store.save_all([read_one(EXAMPLES["pi"]), read_one(EXAMPLES["codex"])])
    return store.path


def test_reading_a_store_leaves_nothing_beside_it(other):
    assert len(ctxlab.load(other)) == 2
    assert list(other.parent.iterdir()) == [other]


def test_a_store_in_use_is_read_with_its_latest_writes(other):
    with Store(other) as live:
        live.save(read_one(EXAMPLES["claude-code"]))
        assert len(ctxlab.load(other)) == 3


def test_importing_a_damaged_store_rescues_its_whole_sessions(other, store):
    with closing(sqlite3.connect(other, isolation_level=None)) as connection:
        connection.execute("UPDATE pieces SET data = x'00' WHERE session = 2")
    imported = Importer(store).paths([other])
    assert [store.load(id).format for id in imported.ids] == ["pi"]
    assert ["is damaged" in problem.reason for problem in imported.report.skipped] == [True]


def test_many_small_sessions_and_a_long_one_come_back_as_read(store, tmp_path):
    rows = [{"messages": [{"role": "user", "content": f"{n} {m}"} for m in range(3)]} for n in range(400)]
    rows.insert(200, {"messages": [{"role": "user", "content": f"{m} " * 20} for m in range(3000)]})
    (path := tmp_path / "rows.jsonl").write_bytes(jsonl(*rows))
    imported = Importer(store).paths([path])
    assert [store.load(id) for id in imported.ids] == ctxlab.load(path)
    assert Importer(store).paths([path]).counts == {"unchanged": 401}
    assert gc.isenabled()
