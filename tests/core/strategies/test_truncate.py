from hypothesis import given
from hypothesis import strategies as st

import ctxlab
from ctxlab.core.text.shortening import shorten
from tests.support.chats import agent_run, bulk


def test_it_keeps_whole_lines_from_both_ends_and_says_what_it_cut():
    sent = ctxlab.Pruner("truncate:max_tokens=100")(agent_run(2)).messages
    lines = sent[3]["content"].split("\n")
    assert (lines[0], lines[-1]) == (bulk(0).split("\n")[0], bulk(0).split("\n")[-1])
    (note,) = [line for line in lines if line not in bulk(0).split("\n")]
    assert note == f"[... {len(bulk(0)) - len(sent[3]['content']) + len(note) + 2:,} characters cut ...]"
    assert sent[5]["content"] == bulk(1)


@given(st.integers(16, 200), st.floats(0, 1))
def test_a_cut_never_splits_a_surrogate_pair(max_tokens, head):
    short = shorten("\ud83d\ude00" * 400, max_tokens, head)
    assert len(short) < 800
    assert "😀" in short.encode("utf-16", "surrogatepass").decode("utf-16")
