from ctxlab.core.model import Usage
from tests.support.transcripts import (
    ANSWER,
    ASK,
    WITH_TOOLS,
    generation,
    read_all,
    read_one,
    session_texts,
)


def test_nested_generations_are_one_call_each():
    session = read_one(WITH_TOOLS["langfuse"])
    assert [message.usage for message in session.messages if message.is_reply] == [Usage(100, 5), Usage(120, 0, 90)]


def test_calls_that_do_not_continue_one_another_are_separate_sessions():
    calls = [generation("g1", None, 1, "Plan it", "A plan"), generation("g2", None, 2, ASK, ANSWER)]
    assert [session_texts(session) for session in read_all({"trace": {}, "observations": calls})] == [
        ["Plan it", "A plan"],
        [ASK, ANSWER],
    ]
