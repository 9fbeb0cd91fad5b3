from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.model import CLEARED_BY_CLIENT, Usage, new_message
from ctxlab.core.providers.anthropic import to_anthropic
from tests.support.cases import case
from tests.support.transcripts import (
    ANSWER,
    CLAUDE_CODE,
    claude_line,
    claude_reply,
    claude_user,
    jsonl,
    pruned,
    read_all,
    read_one,
    result,
    text,
    use,
    values_in,
)

COMPACTED = [
    *CLAUDE_CODE,
    claude_line(
        "b", None, "system", subtype="compact_boundary", logicalParentUuid="a3", compactMetadata={"preTokens": 900}
    ),
    claude_user("sum", "b", "So far: coffee.", isCompactSummary=True),
    claude_user("u2", "sum", "And tea?"),
    claude_reply("a4", "u2", text("None.")),
]
PARALLEL = [
    claude_user("u1", None, "Read both"),
    claude_reply("a1", "u1", use("c1"), "m1", output=1, requestId="q1"),
    claude_user("r1", "a1", [result("c1")]),
    claude_user("n1", "r1", "A skill's text", isMeta=True),
    claude_reply("a2", "a1", use("c2"), "m1", output=40),
    claude_user("r2", "a2", [result("c2")]),
    claude_reply("a3", "r2", text("Done.")),
]


def ids(messages):
    return [message.id for message in messages]


def resumed(session):
    """The uuids that Claude Code would load: the chain above the last line."""
    parents = {line["uuid"]: line["parentUuid"] for line in values_in(formats.write(session)) if "uuid" in line}
    assert set(parents.values()) <= {None, *parents}
    chain = [next(reversed(parents))]
    while parents[chain[0]]:
        chain.insert(0, parents[chain[0]])
    return chain


def test_parallel_calls_are_one_reply_then_its_results_with_usage_counted_once():
    session = read_one(jsonl(*PARALLEL))
    assert ids(session.messages) == ["u1", "a1", "r1", "r2", "n1", "a3"]
    assert [call.id for call in session.messages[1].calls] == ["c1", "c2"]
    assert session.messages[1].usage == Usage(prompt=100, output=40, cache_read=90, cache_write=7, id="m1")
    assert session.messages[4].author == "client"
    assert values_in(formats.write(session)) == PARALLEL


def test_a_missing_parent_loses_nothing_and_a_repeated_line_counts_once():
    lines = [*CLAUDE_CODE, CLAUDE_CODE[1], claude_user("u2", "gone", "More")]
    assert ids(read_one(jsonl(*lines)).history()) == ["u1", "a1", "r1", "a3", "u2"]


def test_compaction_takes_older_lines_out_of_the_context():
    session = read_one(jsonl(*COMPACTED))
    assert len(session.messages) == 7
    assert [(m.id, m.author) for m in session.history()] == [("sum", "client"), ("u2", "person"), ("a4", "model")]
    assert session.compactions[0].tokens_before == 900


def test_microcompaction_blanks_results_and_keeps_the_chain():
    boundary = claude_line(
        "b", "a3", "system", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIds": ["c1"]}
    )
    history = read_one(jsonl(*CLAUDE_CODE, boundary)).history()
    assert (len(history), history[2].results[0].text) == (4, CLEARED_BY_CLIENT)


def test_a_rewind_leaves_the_abandoned_branch_out_of_the_context():
    lines = [claude_user("u2", "a3", "Tea?"), claude_reply("a4", "u2", text("No.")), claude_user("u3", "a3", "Milk?")]
    session = read_one(jsonl(*CLAUDE_CODE, *lines))
    assert ids(session.history()) == ["u1", "a1", "r1", "a3", "u3"]
    assert resumed(pruned(session, m2="[cut]"))[-2:] == ["a3", "u3"]


def test_a_summary_is_a_title_only_if_it_is_about_this_file():
    def title(leaf):
        return read_one(jsonl({"type": "summary", "summary": "Coffee", "leafUuid": leaf}, *CLAUDE_CODE)).title

    assert (title("a3"), title("elsewhere")) == ("Coffee", "What's in café.txt?")


def test_a_reply_made_by_the_client_is_no_turn():
    session = read_one(jsonl(*CLAUDE_CODE, claude_reply("a4", "a3", text("API error"), model="<synthetic>")))
    assert (session.turns, session.messages[-1].usage) == ([1, 3], None)


def test_subagents_are_sessions_that_name_their_parent():
    side = [
        claude_user("s1", None, "Search", isSidechain=True),
        claude_reply("s2", "s1", text("Found."), isSidechain=True),
    ]
    data = jsonl(*CLAUDE_CODE[:4], *side, *CLAUDE_CODE[4:])
    main, inline = read_all(data)
    apart = read_one(jsonl(*({**line, "agentId": "x"} for line in side)), "agent-x.jsonl")
    assert (len(main.messages), ids(inline.messages)) == (4, ["s1", "s2"])
    assert main.id == inline.parent == apart.parent != apart.id
    assert formats.write([main, inline]) == formats.write(main)
    assert values_in(formats.write(main)) == values_in(data)


def test_a_pruned_log_resumes_with_exactly_what_was_kept():
    assert resumed(pruned(read_one(jsonl(*CLAUDE_CODE)), drop={1, 2})) == ["u1", "a3"]
    assert resumed(pruned(read_one(jsonl(*PARALLEL)), drop={4})) == ["u1", "a1", "a2", "r1", "r2", "a3"]
    session = read_one(jsonl(*COMPACTED))
    assert resumed(pruned(session, m6="Cut.")) == ["b", "sum", "u2", "a4"]
    live = replace(session, messages=(new_message("n", "user", "Note"), *session.history()), compactions=())
    assert resumed(live)[1:] == ["sum", "u2", "a4"]


def test_signed_thinking_goes_to_anthropic_even_without_text():
    _, messages = to_anthropic(read_one(jsonl(*CLAUDE_CODE)))
    assert messages[1]["content"] == [{"type": "thinking", "thinking": "", "signature": "sig"}, use("c1")]


def test_a_line_written_again_adds_only_its_usage():
    session = read_one(jsonl(*CLAUDE_CODE, claude_reply("a4", "a3", text(ANSWER), "msg_a3", output=50)))
    assert (session.messages[-1].text, session.messages[-1].usage.output) == (ANSWER, 50)


def test_calls_that_iflow_writes_again_count_once():
    session = case("iflow-repeated-calls.jsonl")
    assert [[call.id for call in message.calls] for message in session.messages] == [[], ["a", "b"], [], []]
