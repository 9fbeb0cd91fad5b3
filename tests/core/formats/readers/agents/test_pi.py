from ctxlab.core import formats
from ctxlab.core.model import Usage
from tests.support.transcripts import (
    ANSWER,
    ASK,
    PI,
    TIME,
    jsonl,
    pi_line,
    pruned,
    read_one,
    text,
    texts,
    values_in,
)


def test_pi_usage_aborted_replies_and_shell_commands():
    shell = pi_line("bashExecution", None, "e6", "e5", command="ls", output="café.txt")
    session = read_one(jsonl(*PI, pi_line("assistant", [], "e5", "e4", stopReason="aborted"), shell))
    assert (session.turns, session.messages[3].usage) == ([1, 3], Usage(100, 5, 90, 7))
    assert (session.messages[5].kind, session.messages[5].text) == ("tool", "$ ls\ncafé.txt")


def test_pi_compaction_by_index_and_by_id():
    for kept in ({"firstKeptEntryIndex": 4}, {"id": "k", "parentId": "e4", "firstKeptEntryId": "e4"}):
        session = read_one(jsonl(*PI, {"type": "compaction", "timestamp": TIME, "summary": "So far.", **kept}))
        assert texts(session.history()) == ["So far.", ANSWER]
        assert texts(read_one(formats.write(pruned(session, m3="Tea."))).history()) == ["So far.", "Tea."]


def test_a_pi_branch_leaves_the_other_out_and_a_pruned_tree_is_whole():
    session = read_one(jsonl(*PI, pi_line("assistant", [text("Retried.")], "e5", "e1")))
    assert texts(session.history()) == [ASK, "Retried."]
    lines = values_in(formats.write(pruned(read_one(jsonl(*PI)), drop={1, 2})))
    assert [(line["id"], line["parentId"]) for line in lines[1:]] == [("e1", None), ("e4", "e1")]
