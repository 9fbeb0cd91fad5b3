import time

import pytest
from msgspec.structs import replace

from ctxlab.core.errors import StoreError
from ctxlab.core.pruning.inputs import as_session
from ctxlab.storage import trash
from ctxlab.storage.alerts import Finding
from tests.support.chats import agent_run, user
from tests.support.transcripts import EXAMPLES, read_one


def test_a_session_comes_back_whole_with_all_that_was_done_with_it(store):
    id = store.save(read_one(EXAMPLES["claude-code"])).id
    store.set_tags(id, ["mine"])
    store.put_doc("plan", "half \ud83d", {"spec": "mask"}, id)
    store.alerts.add(id, [Finding("mark", "onset", 1, "It drifts.")])
    before = store.load(id), store.work(id)
    (key,) = store.trash.put_sessions([id, "never there"])
    assert (store.count(), store.tags(), store.search("espresso"), store.alerts.count()) == (0, [], [], 0)
    assert store.trash.restore(key).session_id == id
    assert (store.load(id), store.work(id)) == before
    assert store.search("espresso")
    assert (store.trash.restore(key), store.trash.contents()) == (None, [])


def test_restoring_replaces_nothing_that_has_come_since(store):
    old = as_session(agent_run(2))
    store.save(old)
    keys = store.trash.put_sessions([old.id])
    store.save(other := replace(as_session([user("Something else")]), id=old.id))
    restored = store.trash.restore(*keys).session_id
    assert (store.load(old.id).messages, store.load(restored).messages) == (other.messages, old.messages)


def test_a_plan_waits_for_its_session(store):
    id = store.save(as_session(agent_run(1))).id
    store.put_doc("plan", "Mine", 1, id)
    (plan,), (session,) = store.trash.put_doc("plan", "Mine", id), store.trash.put_sessions([id])
    assert store.trash.put_doc("plan", "Mine", id) == []
    with pytest.raises(StoreError, match="Restore that first"):
        store.trash.restore(plan)
    store.trash.restore(session)
    store.trash.restore(plan)
    assert store.docs("plan", id) == {"Mine": 1}


def test_it_expires_but_a_session_is_still_known_as_deleted(store, monkeypatch):
    session = replace(as_session(agent_run(1)), source="/logs/a.json")
    store.save(session)
    store.trash.put_sessions([session.id])
    store.trash.expire()
    assert len(store.trash.contents()) == 1
    later = time.time() + (trash.KEPT_DAYS + 1) * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    store.trash.expire()
    assert (store.trash.contents(), store.trash.holds(session)) == ([], True)
    store.save(session)
    assert not store.trash.holds(session)


def test_of_two_files_that_open_alike_only_the_deleted_one_is_held(store):
    first = replace(as_session(agent_run(1)), source="/a/log.json")
    second = replace(as_session([user("Another")]), id=first.id, source="/b/log.json")
    store.trash.put_sessions([saved.id for saved in store.save_all([first, second])][1:])
    assert [store.trash.holds(session) for session in (first, second)] == [False, True]


def test_a_session_without_timestamps_comes_back_with_its_date(store, monkeypatch):
    id = store.save(as_session(agent_run(2))).id
    before = store.info(id)
    (key,) = store.trash.put_sessions([id])
    monkeypatch.setattr(time, "time", lambda: before.updated + 86_400)
    store.trash.restore(key)
    assert store.info(id).updated == before.updated
