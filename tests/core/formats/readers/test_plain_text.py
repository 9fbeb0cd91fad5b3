from ctxlab.core import formats
from tests.support.transcripts import (
    CHAT,
    document,
    session_texts,
)


def test_a_speaker_inside_a_code_block_is_text():
    (session,) = formats.read_text("User: Parse this\n```\nUser: bob\n```\nModel: x\nAssistant: Done")
    assert session_texts(session) == ["Parse this\n```\nUser: bob\n```\nModel: x", "Done"]


def test_a_paste_may_quote_json():
    (session,) = formats.read_text('User: Compare\n{"a": 1}\n{"a": 2}\nAssistant: They differ\n')
    assert session_texts(session) == ['Compare\n{"a": 1}\n{"a": 2}', "They differ"]


def test_json_pasted_in_a_code_fence():
    (session,) = formats.read_text(f"```json\n{document(CHAT).decode()}\n```\n")
    assert session.to_openai() == CHAT
