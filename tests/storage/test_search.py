import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctxlab.core.pruning.inputs import as_session
from ctxlab.storage.filters import SessionFilter
from ctxlab.storage.search import spans
from tests.support.chats import call, result, user


def test_hits_are_counted_paged_and_follow_the_tag(store):
    many = store.save(replace(as_session([user(f"kiwi {'pad ' * (n % 7)}{n}") for n in range(70)]), id="many")).id
    store.save(replace(as_session([user("kiwi")]), id="one"))
    store.set_tags("one", ["Übung Two"])
    assert [
        store.count_hits("kiwi"),
        store.count_hits("kiwi", many),
        store.count_hits("kiwi", chosen=SessionFilter(tag="Übung Two")),
    ] == [
        71,
        70,
        1,
    ]
    assert len({hit for start in range(0, 80, 10) for hit in store.search("kiwi", 10, offset=start)}) == 71
    assert [hit.message_id for hit in store.search("kiwi", 99, many)] == [str(n) for n in range(70)]
    assert [hit.session_id for hit in store.search("kiwi", chosen=SessionFilter(tag="Übung Two"))] == ["one"]
    for query in ("übung", "UBU", "#two", "bung tw"):
        assert [info.id for info in store.sessions(query)] == ["one"], query


def test_one_tag_is_removed_and_the_others_stay(store):
    id = store.save(as_session([user("Hi")])).id
    store.change_tags([id], add=["a", " b  c ", ""])
    store.change_tags([id], add=["d"], remove=["a"])
    assert store.info(id).tags == ("b c", "d")


@pytest.mark.parametrize(
    ("query", "text", "found"),
    [
        ("cafe prod", "A CAFÉ in production, no byproduct", ["CAFÉ", "production"]),
        ('"the  port"', "the port, the portal, the\n(port)", ["the port", "the\n(port"]),
        ("src/app.py", "see src/app.py:3", ["src/app.py"]),
        ("引っ越", "来月引っ越します", ["引っ越"]),
        ("x", "İ😀 x", ["x"]),
        ("( * ", "a ( * b", []),
    ],
)
def test_the_words_are_placed_in_the_text(query, text, found):
    assert [text[start:end] for start, end in spans(query, text)] == found


def test_whatever_is_found_can_be_marked(store):
    texts = st.text('aAé_ .-"日\n', max_size=8)

    @given(texts, texts)
    def check(text, query):
        store.save(replace(as_session([user(text)]), id="one"), overwrite=True)
        if store.search(query):
            assert spans(query, text)

    check()


@pytest.mark.parametrize("query", ["tokenizer.ts", "Zürich", "readme", "東京", "second"])
def test_words_are_found_inside_escaped_json(store, query):
    arguments = {"path": "C:\\src\\tokenizer.ts", "city": "Zürich"}
    output = json.dumps({"files": ["D:\\readme"], "text": "東京\nsecond"})
    store.save(as_session([user("Go."), call("a", **arguments), result("a", output)]))
    assert store.count_hits(query) == 1
