from ctxlab.core import formats
from ctxlab.core.model import Usage
from tests.support.transcripts import (
    ANSWER,
    ASK,
    GEMINI_CLI,
    jsonl,
    read_one,
    texts,
    values_in,
)


def test_gemini_cli_counts_a_rewritten_message_once_in_either_layout():
    whole = {**GEMINI_CLI[0], "messages": [GEMINI_CLI[1], *GEMINI_CLI[4:]]}
    for session in (read_one(jsonl(*GEMINI_CLI)), read_one(whole)):
        assert [message.usage for message in session.messages if message.usage] == [Usage(100, 7, 90, thinking=2)]
    assert values_in(formats.write(session)) == [whole]


def test_gemini_cli_rewinds_and_restated_histories():
    assert texts(read_one(jsonl(*GEMINI_CLI, {"$rewindTo": "g2"})).history()) == [ASK]
    restated = {"$set": {"messages": [{"id": "g9", "type": "user", "content": "Summary."}, GEMINI_CLI[-1]]}}
    assert texts(read_one(jsonl(*GEMINI_CLI, restated)).history()) == ["Summary.", ANSWER]
