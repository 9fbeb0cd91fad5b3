from ctxlab.core import formats
from tests.support.transcripts import CHAT, read_one


def notes(messages):
    report = formats.ReadReport()
    read_one(messages, report=report)
    return " ".join(problem.reason for problem in report.notes)


def billed(prompt, output=5):
    usage = {"prompt_tokens": prompt, "completion_tokens": output}
    return [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "Yes.", "usage": usage}]


def test_prompts_that_outgrow_the_messages():
    assert "probably misread" in notes(billed(100) + billed(9000))
    assert not notes(billed(50_000) + billed(50_020))  # a log need not hold its system prompt
    assert not notes(billed(100, output=8800) + billed(9000))  # nor its thinking


def test_results_that_are_all_empty():
    empty = [CHAT[1], {**CHAT[2], "content": ""}]
    assert "all 2 of its tool results are empty" in notes([CHAT[0], *empty, *empty])
    assert not notes([*CHAT, *empty, *empty])
