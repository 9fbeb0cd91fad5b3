import sqlite3
from contextlib import closing

from msgspec.structs import replace

from ctxlab.core.editor.hand_plan import Choice, HandPlan
from ctxlab.core.pruning.inputs import as_session
from ctxlab.workspace import Workspace
from tests.support.chats import agent_run, reply, user


def words_in(folder):
    return [path.name for path in folder.glob("store.db*") if b"quokka" in path.read_bytes().lower()]


def test_no_word_of_an_erased_session_stays_in_the_store_or_beside_it(tmp_path):
    with closing(Workspace(tmp_path / "store.db")) as workspace:
        store, saved = workspace.store, workspace.saved
        chat = [user("The quokka sleeps in room_quokka7."), *agent_run(9)[1:], user("Where?"), reply("room_quokka7")]
        private = replace(as_session(chat), id="private", title="A quokka")
        other = store.save(as_session(agent_run(3))).id
        store.save(private)
        assert store.search("quokka")
        store.cache.put_many("summaries", {"key": b"About a quokka."})
        workspace.costs.books.report()
        comparison = workspace.replays.runner().compare([private], ["none", "window:budget=300"])
        for name in ("kept", "deleted"):
            saved.save_comparison(name, comparison)
            saved.save_plan("private", name, HandPlan("none", {"0": Choice("edit", texts=("One quokka.",))}))
        saved.delete_comparison("deleted")
        saved.delete_plan("private", "deleted")
        with closing(sqlite3.connect(store.path)) as live, closing(sqlite3.connect(f"{store.path}.v4.bak")) as backup:
            live.backup(backup)
        assert "store.db.v4.bak" in words_in(tmp_path)

        store.trash.erase(store.trash.put_sessions(["private"]))
        assert words_in(tmp_path) == []
        assert saved.comparison("kept").summaries[1].tokens == comparison.summaries[1].tokens
        assert {hit.session_id for hit in store.search("filler")} == {other}
    assert words_in(tmp_path) == []


def test_erasing_an_old_copy_spares_the_session_that_was_imported_again(store):
    id = store.save(session := as_session(agent_run(2))).id
    keys = store.trash.put_sessions([id])
    store.save(session)
    store.trash.erase(keys)
    assert store.load(id).messages == session.messages
