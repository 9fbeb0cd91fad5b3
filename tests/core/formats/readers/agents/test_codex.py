import shutil

import pytest
from msgspec.structs import replace

from ctxlab.core import formats
from tests.support.cases import CASES, case, typed
from tests.support.transcripts import (
    ASK,
    CODEX,
    codex_line,
    codex_tokens,
    gist,
    jsonl,
    prompts,
    pruned,
    read_one,
    said,
    texts,
)

LATER = "2025-03-01T10:00:09.000Z"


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
    assert prompts(fork) == [150]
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


@pytest.mark.parametrize("name", ["codex-injected-plugins.jsonl", "codex-ide-title.jsonl"])
def test_injected_text_is_no_title(name):
    session = case(name)
    assert (session.title, len(typed(session.messages))) == ("Water the beans.", 1)


def test_a_task_from_another_agent_is_a_message_to_the_model():
    session = case("codex-agent-message.jsonl")
    assert [(m.role, m.text, m.pinned) for m in session.messages] == [
        ("user", "Count the jars on shelf two.", True),
        ("assistant", "Fourteen.", False),
    ]
    assert texts(read_one(formats.write(pruned(session, m0="Count."))).messages) == ["Count.", "Fourteen."]


def test_a_compressed_rollout_is_read_in_a_folder(tmp_path):
    shutil.copy(CASES / "rollout-old.jsonl.zst", tmp_path)
    assert [session.title for session in formats.read(tmp_path)] == ["Water the beans."]
