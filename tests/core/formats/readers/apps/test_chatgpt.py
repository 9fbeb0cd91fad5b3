from ctxlab.core import formats
from ctxlab.core.model import Media
from tests.support.transcripts import (
    ASK,
    OUTPUT,
    chatgpt_node,
    gist,
    read_one,
    session_texts,
)


def test_chatgpt_follows_the_current_branch_and_bridges_a_missing_parent():
    mapping = {
        "q": chatgpt_node(None, "user", "Q", 1e9),
        "first": chatgpt_node("q", "assistant", "First", 1e9 + 1),
        "second": chatgpt_node("q", "assistant", "Second", 1e9 + 2),
    }
    report = formats.ReadReport()
    assert session_texts(read_one({"mapping": mapping, "current_node": "first"}, report=report)) == ["Q", "First"]
    assert str(report.files[0]) == "test: chatgpt, 1 session, 2 messages (1 more on abandoned branches left out)"
    assert session_texts(read_one({"mapping": mapping, "current_node": "second"})) == ["Q", "Second"]
    mapping["more"] = chatgpt_node("gone", "user", None, 1e9 + 3, parts=[{"asset_pointer": "x"}, "More"])
    session = read_one({"mapping": mapping, "current_node": None})
    assert (session_texts(session), session.messages[2].parts[0]) == (["Q", "Second", "More"], Media("image"))


def test_chatgpt_content_that_has_no_parts():
    mapping = {
        "c": chatgpt_node(None, "user", None, content_type="user_editable_context", user_instructions="Be brief."),
        "q": chatgpt_node("c", "user", ASK),
        "call": chatgpt_node("q", "assistant", None, recipient="browser", content_type="code", text="open(0)"),
        "quote": chatgpt_node("call", "tool", None, content_type="tether_quote", text=OUTPUT),
    }
    assert gist(read_one({"mapping": mapping, "current_node": "quote"})) == [
        ("system", "client", "Be brief.", [], []),
        ("user", "person", ASK, [], []),
        ("assistant", "model", "", ["browser"], []),
        ("tool", "tool", "", [], [OUTPUT]),
    ]
