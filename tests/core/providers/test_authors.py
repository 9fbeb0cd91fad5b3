import pytest

from ctxlab.core.providers.chat import read_message
from tests.support.chats import user
from tests.support.transcripts import IMAGE, result, text


@pytest.mark.parametrize(
    ("content", "author"),
    [
        ("<bash-stdout>1</bash-stdout>", "tool"),
        ("<environment_context>x</environment_context>", "client"),
        ("<system-reminder>x</system-reminder>\nNever touch production", "person"),
        ("<command-name>/clear</command-name> <command-args></command-args>", "client"),
        ("<command-name>/review</command-name> <command-args>only the tests</command-args>", "person"),
        ([text("<ide_opened_file>a</ide_opened_file>"), text("Fix it")], "person"),
        ([result("c1"), text("<system-reminder>x</system-reminder>")], "tool"),
        ([IMAGE], "person"),
        ("What does <returncode> mean?", "person"),
    ],
)
def test_who_wrote_a_user_message(content, author):
    assert read_message(user(content), "0").author == author
