import re

import pytest

from ctxlab.core import formats
from tests.support.transcripts import (
    ANSWER,
    WITH_TOOLS,
    gist,
    jsonl,
    pruned,
    read_one,
    values_in,
)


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
