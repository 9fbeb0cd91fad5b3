"""Who wrote a message, by its log's marks and its conversation's form, and the titles that follow from that."""

import pytest

import ctxlab
from tests.support.chats import agent_run, user
from tests.support.logs import case, edited_case, typed
from tests.support.transcripts import PI, claude_user, jsonl, pi_line, read_one

RULES = "\n".join(f"{number}. Never change the table ledger_{number} without asking me first." for number in range(40))


def reply(text):
    return {"role": "assistant", "content": text}


@pytest.mark.parametrize("opener", ["Observation:", "OBSERVATION:", "New Terminal Output:", "<observation> "])
@pytest.mark.parametrize("spec", ["distill", "mask:keep=1,step=1"])
def test_a_typed_message_among_native_calls_is_kept_however_it_opens(opener, spec):
    rules, run = user(f"{opener}\n{RULES}"), agent_run(40)
    messages = [*run[:6], reply("Action: I will go on.\n```ls```"), rules, *run[6:-1]]
    assert rules in ctxlab.Pruner(spec, model="claude-sonnet-4-5")(messages).messages


@pytest.mark.parametrize(
    ("before", "text", "author"),
    [
        ("Thought: look.\nAction: search[jars]", "Observation: nine jars", "tool"),
        ("Let me look.\n```\nls\n```", "OBSERVATION:\njars.txt", "tool"),
        ("```bash\nls\n```", "<returncode>0</returncode>", "tool"),
        ("Try this:\n```\nls\n```", "Observation: it is slow", "person"),
        ("It should be quick now.", "OBSERVATION: it is slow", "person"),
        (None, "<tool_response> is what my model prints. Why?", "person"),
    ],
)
def test_without_native_calls_output_must_follow_a_call(tmp_path, before, text, author):
    messages = [user("Count."), reply(before), user(text)] if before else [user(text)]
    assert edited_case(tmp_path, messages)[0].messages[-1].author == author
    pruner, later = ctxlab.Pruner("mask:keep=0,step=1"), [reply("So."), user("Go on.")]
    for end in range(1, len(messages) + 1):
        pruner(messages[:end])
    assert pruner([*messages, *later]) == ctxlab.Pruner(pruner.spec)([*messages, *later])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("queue-task-json.jsonl", ("", "")),
        ("queue-task-json.jsonl", ("local_bash", "local_agent")),
        ("queue-task-json.jsonl", ('"{\\"task_id', '"<task-notification>{\\"task_id')),
        ("teammate-message.jsonl", ("", "")),
        ("teammate-message.jsonl", ("teammate-message", "cross-session-message")),
        ("teammate-message.jsonl", ("Another Claude session sent a message", "A peer wrote while you were working")),
        ("codex-injected-agents-md.jsonl", ("", "")),
        ("codex-injected-agents-md.jsonl", ("instructions\\n", "instructions for /srv/shop\\n")),
        ("codex-injected-agents-md.jsonl", ("AGENTS.md", "AGENTS.override.md")),
    ],
)
def test_what_a_client_or_another_agent_wrote_is_not_typed(tmp_path, name, change):
    (session,) = edited_case(tmp_path, name, change)
    assert typed(session) == [session.title]


@pytest.mark.parametrize("source", ['{"other":"guardian"}', '"review"', '{"thread_spawn":{"depth":1}}'])
def test_nothing_is_typed_in_a_codex_subagent(tmp_path, source):
    (session,) = edited_case(tmp_path, "codex-guardian.jsonl", ('{"other":"guardian"}', source))
    assert not typed(session) and session.messages[0].pinned
    assert session.title.startswith("Judge the next" if "spawn" in source else "Codex subagent: ")


def test_a_logs_own_mark_outranks_the_opening_words(tmp_path):
    marked = ('"uuid":"peer-2"', '"uuid":"peer-2","promptSource":"typed"')
    assert len(typed(edited_case(tmp_path, "teammate-message.jsonl", marked)[0])) == 2
    marked = ('"uuid":"wrap-0"', '"uuid":"wrap-0","promptSource":"system"')
    assert not typed(edited_case(tmp_path, "wrapper-title.jsonl", marked)[0])


def test_a_claude_code_subagents_brief_is_pinned_and_not_typed(tmp_path):
    (session,) = edited_case(tmp_path, "wrapper-title.jsonl", ('"isSidechain":false', '"isSidechain":true'))
    assert (typed(session), session.messages[0].pinned, session.title) == ([], True, "Fix the rounding in invoices.")


@pytest.mark.parametrize(
    ("name", "change", "title"),
    [
        ("command-title.jsonl", ("", ""), "/ship the invoice fix"),
        ("command-title.jsonl", ("message>ship<", "message>ship is running…<"), "/ship the invoice fix"),
        ("command-title.jsonl", ("ship", "team:ship"), "/team:ship the invoice fix"),
        ("wrapper-title.jsonl", ("system_instruction", "system-instructions"), "Fix the rounding in invoices."),
        ("wrapper-title.jsonl", ("You run inside", "Be brief. " * 900), "Fix the rounding in invoices."),
    ],
)
def test_a_title_is_what_was_typed(tmp_path, name, change, title):
    assert (
        edited_case(tmp_path, name, change)[0].title == case(name)[0].title.replace("/ship", title.split()[0]) == title
    )


@pytest.mark.parametrize(("attribution", "typed"), [("user", True), ("agent", False)])
def test_pis_own_mark_says_who_wrote_a_prompt(attribution, typed):
    prompt = read_one(jsonl(PI[0], pi_line("user", "Complete the assignment.", attribution=attribution))).messages[0]
    assert (prompt.typed, prompt.pinned) == (typed, not typed)


def test_an_event_from_claude_codes_ci_monitor_is_not_typed():
    event = claude_user("u1", None, "<ci-monitor-event>CI check failed.</ci-monitor-event>")
    assert not read_one(jsonl(event)).messages[0].typed
