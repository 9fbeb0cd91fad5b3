"""Codex, Responses, pi, Gemini CLI and the benchmark agents."""

import re

import pytest
from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.model import Usage
from tests.support.transcripts import (
    ANSWER,
    ASK,
    CHAT,
    CODEX,
    GEMINI_CLI,
    ITEMS,
    PI,
    TIME,
    WITH_TOOLS,
    codex_line,
    codex_tokens,
    gist,
    jsonl,
    pi_line,
    pruned,
    read_all,
    read_one,
    said,
    text,
    values_in,
)

LATER = "2025-03-01T10:00:09.000Z"


def prompts(session):
    return [message.usage and message.usage.prompt for message in session.messages if message.is_reply]


def texts(messages):
    return [message.text for message in messages]


def test_codex_counts_a_repeated_total_once():
    session = read_one(jsonl(*CODEX))
    assert (prompts(session), session.model, session.provider) == ([100, 120], "gpt-5", "responses")


def test_codex_developer_text_is_system_text_and_an_echo_is_no_message():
    rules = codex_line("response_item", **said("developer", "Be brief."))
    echo = codex_line("event_msg", type="exec_command_end", call_id="c1", stdout="again")
    report = formats.ReadReport()
    session = read_one(jsonl(CODEX[0], rules, *CODEX[1:], echo), report=report)
    assert gist(session) == [("system", "client", "Be brief.", [], []), *gist(read_one(jsonl(*CODEX)))]
    assert not report.skipped


def test_a_codex_fork_does_not_count_its_parents_usage():
    own = [
        codex_line("response_item", **said("user", "Go on")),
        codex_line("response_item", LATER, **said("assistant", "Yes.")),
    ]
    fork = read_one(
        jsonl(codex_line("session_meta", id="s2", forked_from_id="s1"), *CODEX, *own, codex_tokens(370, 150, LATER))
    )
    assert prompts(fork) == [None, None, 150]
    assert fork.parent == read_one(jsonl(*CODEX)).id != fork.id


def test_codex_compaction_replaces_the_context_and_keeps_the_instructions():
    header = codex_line("session_meta", id="s1", base_instructions={"text": "Be brief."})
    compacted = codex_line("compacted", message="", replacement_history=[said("user", ASK), said("user", "Summary.")])
    session = read_one(jsonl(header, *CODEX[1:], compacted))
    assert [(m.text, m.author) for m in session.history()] == [
        ("Be brief.", "client"),
        (ASK, "person"),
        ("Summary.", "client"),
    ]
    again = read_one(formats.write(replace(session, messages=tuple(session.history()), compactions=())))
    assert texts(again.messages) == texts(session.history())


def test_a_web_search_needs_no_output():
    search = {"type": "web_search_call", "action": {"query": "café"}}
    reply = read_one([said("user", ASK), search, said("assistant", ANSWER)]).messages[1]
    assert (reply.calls, reply.text) == ([], ANSWER)


def test_a_call_loses_its_item_id_with_its_reasoning_and_reasoning_needs_its_follower():
    session = read_one(ITEMS)
    ask, reply, output, answer = session.messages

    def written(*messages):
        return values_in(formats.write(replace(session, messages=messages)))[0]

    bare = {key: value for key, value in ITEMS[2].items() if key != "id"}
    assert written(ask, reply.with_parts(reply.parts[1:]), output, answer) == [ITEMS[0], bare, *ITEMS[3:]]
    assert written(ask, reply.with_parts(reply.parts[:1]), answer) == [ITEMS[0], ITEMS[4]]


def test_a_responses_request_with_its_output():
    logged = {"instructions": "Be brief.", "input": ITEMS[:4], "output": ITEMS[4:], "usage": {"input_tokens": 9}}
    session = read_one(logged)
    assert (session.messages[0].role, prompts(session)) == ("system", [None, 9])
    assert values_in(formats.write(session)) == [logged]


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


def test_gemini_cli_counts_a_rewritten_message_once_in_either_layout():
    whole = {**GEMINI_CLI[0], "messages": [GEMINI_CLI[1], *GEMINI_CLI[4:]]}
    for session in (read_one(jsonl(*GEMINI_CLI)), read_one(whole)):
        assert [message.usage for message in session.messages if message.usage] == [Usage(100, 7, 90)]
    assert values_in(formats.write(session)) == [whole]


def test_gemini_cli_rewinds_and_restated_histories():
    assert texts(read_one(jsonl(*GEMINI_CLI, {"$rewindTo": "g2"})).history()) == [ASK]
    restated = {"$set": {"messages": [{"id": "g9", "type": "user", "content": "Summary."}, GEMINI_CLI[-1]]}}
    assert texts(read_one(jsonl(*GEMINI_CLI, restated)).history()) == ["Summary.", ANSWER]


def test_tau_bench_runs_that_open_alike_stay_apart_and_ids_may_repeat():
    runs = [{"task_id": 1, "traj": CHAT[:3] + CHAT[1:3]}, {"task_id": 1, "traj": CHAT}]
    first, second = (read_one([run]) for run in runs)
    assert first.id != second.id
    assert first.to_openai() == runs[0]["traj"]
    assert values_in(formats.write(read_all(runs))) == [runs]


def test_only_the_task_is_typed_in_a_trajectory():
    demo, reply = {"role": "user", "content": "Example", "is_demo": True}, {"role": "assistant", "content": "ls"}
    response = {"model": "m", "usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4}}}
    history = [demo, CHAT[0], {**reply, "extra": {"response": response}}, {"role": "user", "content": "café.txt"}]
    for record in (
        {"history": history, "trajectory": [reply]},
        {"trajectory_format": "mini-swe-agent-1", "messages": history},
    ):
        session = read_one(record)
        assert [message.author for message in session.messages] == ["client", "person", "model", "tool"]
        assert session.to_openai()[2] == reply
    assert session.messages[2].usage == Usage(9, 0, 4)


def test_openhands_parallel_actions_and_condensation():
    (events,) = values_in(WITH_TOOLS["openhands"])
    forgetting = {
        "forgotten_events_start_id": 3,
        "forgotten_events_end_id": 4,
        "summary": "Read it.",
        "summary_offset": 1,
    }
    events[4:4] = [{**events[3], "id": 33}]
    session = read_one([*events, {"id": 6, "source": "agent", "action": "condensation", "args": forgetting}])
    assert len(session.turns) == 2
    assert texts(session.history()) == [ASK, "Read it.", ANSWER]


def test_an_atif_continuation_names_its_parent_and_repeats_no_turn():
    (run,) = values_in(WITH_TOOLS["atif"])
    copied = {**run["steps"][2], "is_copied_context": True}
    plain = {"step_id": 4, "source": "agent", "message": "ls", "observation": {"results": [{"content": "café.txt"}]}}
    more = read_one({**run, "steps": [run["steps"][0], copied, plain]}, "trajectory.cont-1.json")
    assert more.parent == read_one(run, "trajectory.json").id
    assert [message.author for message in more.messages] == ["person", "client", "model", "tool"]


@pytest.mark.parametrize("name", ["claude-code", "codex", "pi", "gemini-cli"])
@pytest.mark.parametrize(("user", "assistant"), [("USER", "ASSISTANT"), ("Human", "AI")])
def test_a_logs_roles_may_be_spelled_otherwise(name, user, assistant):
    data = re.sub(rb'(?<=: )"(assistant|gemini)"', f'"{assistant}"'.encode(), WITH_TOOLS[name])
    data = data.replace(b': "user"', f': "{user}"'.encode())
    assert data != WITH_TOOLS[name]
    session = read_one(data)
    assert gist(session) == gist(read_one(WITH_TOOLS[name]))
    edited = pruned(session, m2="[cut]", m3="Tea.")
    assert gist(read_one(formats.write(edited))) == gist(edited)


@pytest.mark.parametrize("name", ["claude-code", "codex", "pi", "gemini-cli"])
def test_a_message_on_a_line_of_an_unknown_type_is_reported_and_kept_in_the_file(name):
    lines = values_in(WITH_TOOLS[name])
    at = max(index for index, line in enumerate(lines) if ANSWER in str(line) and line["type"] != "event_msg")
    lines[at]["type"] = "odd"
    report = formats.ReadReport()
    session = read_one(jsonl(*lines), report=report)
    assert [str(problem) for problem in report.skipped] == [
        f"test, line {at + 1}: A line holds a message, but has the unknown type 'odd'."
    ]
    assert values_in(formats.write(session)) == lines


@pytest.mark.parametrize(("name", "word"), [("openhands", b'"agent"'), ("langfuse", b'"GENERATION"')])
def test_a_keyword_is_read_in_any_case_and_reported_if_unknown(name, word):
    data = WITH_TOOLS[name]
    assert gist(read_one(data.replace(word, word.swapcase()))) == gist(read_one(data))
    report = formats.ReadReport()
    read_one(b'"odd"'.join(data.rsplit(word, 1)), report=report)
    assert ["'odd'" in problem.reason.lower() for problem in report.skipped] == [True]
