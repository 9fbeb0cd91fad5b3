import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.errors import SpecError, StoreError
from ctxlab.core.providers.chat import read_messages
from ctxlab.storage.filters import SessionFilter
from ctxlab.storage.listing import sort_keys
from ctxlab.storage.store import ORDERS, Store, default_path
from tests.support.transcripts import (
    CLAUDE_CODE,
    EXAMPLES,
    claude_line,
    claude_reply,
    claude_user,
    jsonl,
    pruned,
    read_one,
    result,
    text,
    use,
    values_in,
)


def chat(*texts):
    return read_messages([{"role": ("user", "assistant")[i % 2], "content": words} for i, words in enumerate(texts)])


def long_log(turns):
    lines = []
    for n in range(turns):
        lines += [
            claude_user(f"u{n}", f"r{n - 1}", f"Question {n}"),
            claude_reply(f"a{n}", f"u{n}", use(f"c{n}"), f"m{n}"),
            claude_reply(f"b{n}", f"a{n}", use(f"d{n}"), f"m{n}", output=9),
            claude_user(f"q{n}", f"a{n}", [result(f"c{n}")]),
            claude_user(f"n{n}", f"q{n}", "A note", isMeta=True),
            claude_user(f"r{n}", f"b{n}", [result(f"d{n}")]),
            claude_line(f"p{n}", f"r{n}", "progress"),
        ]
    return lines


def query(store, sql):
    with closing(sqlite3.connect(store.path)) as connection:
        return connection.execute(sql).fetchall()


def test_default_path(home, monkeypatch):
    assert default_path().is_relative_to(home)
    monkeypatch.setenv("CTXLAB_DB", str(home / "new" / "other.db"))
    with Store() as store:
        assert store.path == home / "new" / "other.db"


def test_every_format_loads_as_it_was_saved_and_is_not_saved_twice(store):
    for name, data in EXAMPLES.items():
        session = read_one(data)
        saved = store.save(session)
        assert (saved.status, store.save(session).status) == ("added", "unchanged"), name
        assert store.load(saved.id) == replace(session, id=saved.id)
        assert formats.write(store.load(saved.id), "markdown") == formats.write(session, "markdown")
    assert store.count() == len(EXAMPLES)


def test_values_that_sqlite_and_msgpack_refuse(store):
    line = claude_user("u\ud83d", None, "half \ud83d emoji\0", big=2**100)
    session = read_one(jsonl(line))
    store.save(session)
    store.set_tags(session.id, ["\ud83d"])
    store.put_doc("plan", "\ud83d", ["\ud83d"], session.id)
    assert values_in(formats.write(store.load(session.id))) == [line]
    assert store.get_doc("plan", "\ud83d", session.id) == ["\ud83d"]
    assert len(store.search("emoji \ud83d")) == store.count("half") == 1


def test_a_growing_log_rewrites_only_its_end(store):
    lines = long_log(40)
    session = read_one(jsonl(*lines[:-7]))
    store.save(session)
    before = set(query(store, "SELECT key, digest FROM pieces"))
    assert store.save(read_one(jsonl(*lines))).status == "updated"
    assert len(before - set(query(store, "SELECT key, digest FROM pieces"))) == 2  # one of messages, one of slots
    assert (store.info(session.id).revision, store.info(session.id).turns) == (2, 40)


@given(st.lists(st.integers(1, 70), min_size=1, max_size=4))
def test_copies_of_any_length_in_any_order_leave_the_longest(tmp_path_factory, lengths):
    lines = long_log(10)
    with Store(tmp_path_factory.mktemp("store") / "store.db") as store:
        (id,) = {store.save(read_one(jsonl(*lines[:length]))).id for length in lengths}
        assert values_in(formats.write(store.load(id))) == lines[: max(lengths)]


@pytest.mark.parametrize("order", [1, -1])
def test_another_conversation_with_the_same_id_is_stored_beside_it(store, order):
    whole = read_one(jsonl(*CLAUDE_CODE))
    versions = [
        whole,
        read_one(formats.write(pruned(whole, drop={1, 2}))),
        read_one(formats.write(pruned(whole, m2="x"))),
    ]
    assert len({version.id for version in versions}) == 1
    ids = [store.save(version).id for version in versions[::order]][::order]
    assert [store.load(id).messages for id in ids] == [version.messages for version in versions]
    assert [store.save(version) for version in versions] == [(id, "unchanged") for id in ids]
    assert store.save(read_one(jsonl(*CLAUDE_CODE, claude_reply("a9", "a3", text("More."))))) == (ids[0], "updated")


def test_overwrite(store):
    store.save(chat("Hi", "One"))
    assert store.save(chat("Hi", "Two"), overwrite=True) == (chat("Hi").id, "updated")
    assert store.load(chat("Hi").id) == chat("Hi", "Two")


def test_findings_belong_to_one_revision(store):
    id = store.save(chat("Hi")).id
    assert store.set_findings(id, 1, [0.5], 0, None, 0.25)
    found = store.info(id)
    assert (found.checked, found.sparkline, found.onsets, found.conflicts, found.cost_usd) == (
        True,
        [0.5],
        0,
        None,
        0.25,
    )
    store.save(chat("Hi", "Hello"))
    assert not store.set_findings(id, 1, [0.5], 0, 0, 0.25)
    assert (store.info(id).checked, store.info(id).onsets) == (False, None)


def test_unchecked_sessions(store):
    old, checked, new = (store.save(chat(words)).id for words in "abc")
    store.set_findings(checked, 1, onsets=2)
    assert (store.unchecked(), store.count_unchecked()) == ([new, old], 2)
    store.clear_findings()
    assert (store.unchecked(), store.info(checked).onsets) == ([new, checked, old], None)


def test_sorting_and_paging(store):
    b, a, c = (store.save(chat(*texts)).id for texts in (["b"], ["a", "x" * 99], ["C", "y", "z"]))
    store.set_findings(a, 1, None, 1, 2, 0.1)
    store.set_findings(b, 1, None, 4, 0, 0.2)
    expected = {"title": [c, b, a], "messages": [c, a, b], "tokens": [a, c, b], "updated": [c, a, b]}
    expected |= {"cost": [b, a, c], "conflicts": [a, b, c], "worst": [b, a, c], "hit_rate": [c, a, b]}
    expected["trouble"] = expected["project"] = [c, a, b]
    assert {order: [row.id for row in store.sessions(order=order)] for order in ORDERS} == expected
    assert [row.id for row in store.sessions(order="title", descending=False, limit=1, offset=1)] == [b]
    with pytest.raises(SpecError, match="Choose from"):
        store.sessions(order="id; DROP TABLE sessions")


def test_every_order_uses_an_index(store):
    for order in ORDERS:
        keys = ", ".join(map(str, sort_keys(order, descending=True)))
        plan = query(store, f"EXPLAIN QUERY PLAN SELECT * FROM sessions ORDER BY {keys} LIMIT 50")
        assert [("USING INDEX" in step[-1]) for step in plan] == [True]


def test_search(store):
    english = store.save(chat("Deploy notes", "Never touch the production database, café owners!")).id
    japanese = store.save(chat("相談", "引っ越しの日は4月10日です。")).id
    (hit,) = store.search("DATABASE produc")
    assert hit == (english, "Deploy notes", "1", "Never touch the production database, café owners!")
    assert [len(store.search(words)) for words in ('"touch the"', '"the touch"', "cafe", "")] == [1, 0, 1, 0]
    for words in ("引っ越し", "日", "4月10日"):
        assert [(hit.session_id, hit.snippet) for hit in store.search(words)] == [
            (japanese, "引っ越しの日は4月10日です。")
        ]
    assert store.search("越引") == store.search("production", session_id=japanese) == []
    assert [store.count(words) for words in ("eploy no", "production", "openai-chat", "%", "_")] == [1, 1, 2, 0, 0]
    store.save(chat("Deploy notes", "Staging only."), overwrite=True)
    assert (store.search("production"), len(store.search("staging"))) == ([], 1)


@pytest.mark.parametrize("words", ["x OR y", "NOT x", '"', 'x" OR "y', "text:x", "NEAR(x z)", "*", "'; --", "\0", "(^"])
def test_a_query_is_never_syntax(store, words):
    store.save(chat("x", "z"))
    assert store.search(words) == []


def test_tags_documents_and_delete(store):
    id, other = store.save(chat("Gone soon")).id, store.save(chat("Stays")).id
    store.set_tags(id, [" to  read ", "bug", "bug", ""])
    assert (store.info(id).tags, store.tags()) == (("bug", "to read"), ["bug", "to read"])
    assert (
        [row.id for row in store.sessions(chosen=SessionFilter(tag="bug"))]
        == [row.id for row in store.sessions("to read")]
        == [id]
    )
    for owner in (id, other, None):
        store.put_doc("plan", "a", 0, owner)
        store.put_doc("plan", "a", {"for": owner}, owner)
    assert store.docs("plan", id) == {"a": {"for": id}}
    assert store.search("gone")
    store.delete(id)
    assert (id in store, other in store, store.tags(), store.search("gone")) == (False, True, [], [])
    assert [store.get_doc("plan", "a", owner) for owner in (id, other, None)] == [None, {"for": other}, {"for": None}]
    assert query(store, "SELECT (SELECT count(*) FROM words), count(DISTINCT session) FROM pieces") == [(1, 1)]
    store.delete_doc("plan", "a")
    assert (store.docs("plan"), len(store.docs("plan", other))) == ({}, 1)
    with pytest.raises(StoreError, match=id):
        store.load(id)


def test_cache(store):
    items = {str(number): bytes([number % 256]) for number in range(2000)}
    store.cache.put_many("model", items)
    store.cache.put_many("model", {"0": b"new"})
    assert store.cache.get_many("model", [*items, "absent"]) == {**items, "0": b"new"}
    assert store.cache.get_many("other", ["0"]) == {}


def test_threads_share_a_store(store):
    def work(number):
        status = store.save(chat(f"Chat {number % 10}")).status
        assert store.count("chat") > 0
        return status

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(40))).count("added") == len(store.search("chat")) == 10
