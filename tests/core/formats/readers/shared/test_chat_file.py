import pytest

from ctxlab.core import formats
from ctxlab.core.model import Usage
from tests.support.transcripts import (
    ANSWER,
    ANTHROPIC,
    ASK,
    CHAT,
    document,
    jsonl,
    pruned,
    read_all,
    read_one,
    session_texts,
    text,
    values_in,
)


@pytest.mark.parametrize(
    "data",
    [
        document(CHAT),
        jsonl(*CHAT),
        jsonl(CHAT, CHAT[:2]),
        document([CHAT, CHAT[:2]]),
        jsonl({"messages": CHAT}, {"messages": [CHAT[0], {"role": "assistant", "tool_calls": CHAT[1]["tool_calls"]}]}),
        document({"system": [text("Be brief.")], "messages": ANTHROPIC}),
        document([{**CHAT[0], "name": None, "tool_calls": None, "tool_call_id": None}]),
    ],
)
def test_each_shape_of_chat_file_comes_back_equal(data):
    sessions = read_all(data)
    assert len({session.id for session in sessions}) == len(sessions)
    assert values_in(formats.write(sessions)) == values_in(data)


def test_other_words_for_roles():
    session = read_one([{"role": role, "content": "x"} for role in ("SYSTEM", "Human", "AI", " USER ")])
    assert [record["role"] for record in session.to_openai()] == ["system", "user", "assistant", "user"]


def test_a_logged_response_is_the_last_reply():
    log = {"messages": CHAT[:3], "response": {"choices": [{"message": CHAT[3]}], "usage": {"prompt_tokens": 9}}}
    session = read_one(log)
    assert (session.messages[-1].text, session.messages[-1].usage) == (ANSWER, Usage(9))
    assert values_in(formats.write(session)) == [log]
    assert session_texts(read_one(formats.write(pruned(session, m3="Tea."))))[-1:] == ["Tea."]


def test_a_call_written_as_text_is_answered_by_tool_output():
    said = [("user", ASK), ("assistant", "<function=bash>ls</function>"), ("user", "OBSERVATION:\ncafé.txt")]
    session = read_one({"messages": [{"role": role, "content": content} for role, content in said]})
    assert [message.author for message in session.messages] == ["person", "model", "tool"]
