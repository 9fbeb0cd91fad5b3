import gc
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.storage.importing import Importer
from ctxlab.storage.store import Store
from tests.support.calls import DECAY_FIXTURES, SCRIPT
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


def worked_on(path):
    """Returns the id of the session that has the work."""
    with Store(path) as store:
        id = store.sessions("pi")[0].id
        store.set_tags(id, ["theirs"])
        for kind, name in [("anchor", "billing"), ("ruling", "key"), ("plan", "Half"), ("draft", "plan")]:
            store.put_doc(kind, name, "theirs", id)
        store.put_doc("comparison", "First", {"outcomes": [{"session_id": id}]})
        store.put_doc("settings", "all", {"llm": "openai:gpt-4o"})
    return id


@pytest.mark.parametrize("uploaded", [False, True])
def test_a_store_brings_its_work_and_replaces_none_of_ours(other, store, uploaded):
    id = worked_on(other)
    store.save(read_one(EXAMPLES["pi"]))
    store.set_tags(id, ["ours"])
    for kind, name in [("ruling", "key"), ("plan", "Half"), ("draft", "plan")]:
        store.put_doc(kind, name, "ours", id)
    importer = Importer(store)
    first, _ = (importer.uploads([("a.db", other.read_bytes())]) if uploaded else importer.paths([other]) for _ in "12")
    assert first.summary.endswith(
        "Brought along: 1 tag, 1 anchor, 2 plans, 1 comparison. "
        "It rules the other way on 1 contradiction, where your rulings stay."
    )
    assert store.info(id).tags == ("ours", "theirs")
    assert store.docs("plan", id) == {"Half": "ours", "Half (2)": "theirs", "Unnamed plan": "theirs"}
    assert (store.docs("anchor", id), store.docs("ruling", id)) == ({"billing": "theirs"}, {"key": "ours"})
    assert (list(store.docs("comparison-name")), store.docs("settings")) == (["First"], {})
    assert "settings" in str(first.report.notes)


def test_importing_a_store_again_or_into_itself_brings_nothing_and_keeps_my_paths(other, store):
    id = worked_on(other)
    with Store(other) as theirs:
        store.save(replace(theirs.load(id), source="/home/me/mine.jsonl"))
    assert "Brought along" in Importer(store).paths([other]).summary
    for path in (other, store.path):
        assert "Brought along" not in Importer(store).paths([path]).summary
    assert store.info(id).source == "/home/me/mine.jsonl"


def test_work_follows_a_session_whose_id_is_taken_also_from_a_damaged_store(other, store):
    id = worked_on(other)
    with closing(sqlite3.connect(other, isolation_level=None)) as connection:
        connection.execute("UPDATE pieces SET data = x'00' WHERE session = 2")
    store.save(replace(read_one(EXAMPLES["codex"]), id=id))
    (stored_as,) = Importer(store).paths([other]).ids
    assert (store.info(id).tags, store.info(stored_as).tags) == ((), ("theirs",))
    assert store.get_doc("comparison", "First") == {"outcomes": [{"session_id": stored_as}]}


def test_decay_files_uploaded_out_of_order_or_with_a_journal(store):
    def upload(*pairs):
        return Importer(store).uploads([(name, (DECAY_FIXTURES / file).read_bytes()) for name, file in pairs]).ids

    (id,) = {*upload(("a.decay", "second-session.decay")), *upload(("a.decay", "first-session.decay"))}
    assert store.load(id).messages[-1].text == SCRIPT["steps"][6]["assistant"]
    ids = upload(("b.decay", "second-session.decay"), ("b.decay.jsonl", "../journal/version-1.decay.jsonl"))
    assert {store.info(id).format for id in ids} == {"journal"}


def test_an_unknown_users_folder_is_named(store):
    assert "no such file" in Importer(store).paths([Path("~nosuchuser/x")]).errors[0]
