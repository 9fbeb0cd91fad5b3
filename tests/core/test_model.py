import pytest

from ctxlab.core.model import Message, Text, ToolResult

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit)."


@pytest.mark.parametrize(
    ("output", "typed"),
    [
        ('User has answered your questions: "Which?"="South". You can now continue with that.', '"Which?"="South"'),
        (f"{REFUSED} To tell you how to proceed, the user said:\nUse pnpm.\n\nAlways.", "Use pnpm.\n\nAlways."),
        (f"{REFUSED} The user provided the following reason for the rejection:  use pnpm", "use pnpm"),
        ("[ask_followup_question for 'Which?'] Result:\n<answer>\nSouth\n</answer>", "South"),
        ("The user denied this operation and provided the following feedback:\n<feedback>\nNo.\n</feedback>", "No."),
        ('{"answers":{"shed":{"answers":["South"]}}}', '{"answers":{"shed":{"answers":["South"]}}}'),
        (f"{REFUSED} STOP what you are doing.", ""),
        ('1\tPREFIX = "User has answered your questions: "', ""),
    ],
)
def test_a_persons_words_inside_a_result_are_typed(output, typed):
    assert Message("0", "tool", (ToolResult("a", output),), "tool").typed_text == typed


def test_typed_text_is_a_persons_alone():
    parts = (ToolResult("a", "<answer>South</answer>"), Text("And hurry."))
    assert Message("0", "user", parts, "person").typed_text == "South\nAnd hurry."
    assert Message("0", "user", parts[1:], "client").typed_text == ""
    assert Message("0", "assistant", parts[1:], "model").typed_text == ""
