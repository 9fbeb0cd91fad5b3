import pytest

from ctxlab.core.model import Usage
from tests.support.cases import case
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


@pytest.mark.parametrize(
    ("name", "story"),
    [
        ("gemini-string", ["Count the pears.", "412."]),
        ("langchain-calls", ["Count the pears.", "look"]),
        ("responses-output", ["Be brief.", "Count the pears.", "412."]),
        ("tool-name-role", ["Count the pears.", "look", "412 pears", "412."]),
    ],
)
def test_each_frameworks_spelling(name, story):
    parts = [part for message in case(f"langfuse-{name}.json").messages for part in message.parts]
    assert [getattr(part, "name", None) or part.text for part in parts] == story


def test_a_prompt_that_was_joined_into_one_text_is_parted_again():
    call = generation("g1", None, 1, "system: Be brief.\nuser: Hi\nthere", "Hello")
    assert session_texts(read_one({"trace": {}, "observations": [call]})) == ["Be brief.", "Hi\nthere", "Hello"]
