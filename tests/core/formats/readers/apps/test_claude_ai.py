from ctxlab.core import formats
from tests.support.transcripts import (
    OUTPUT,
    read_one,
)


def test_claude_ai_follows_parent_links_and_keeps_attachments():
    entries = [
        {"uuid": "q", "sender": "human", "text": "Q", "attachments": [{"extracted_content": OUTPUT}]},
        {"uuid": "a", "sender": "assistant", "text": "First", "parent_message_uuid": "q"},
        {"uuid": "b", "sender": "assistant", "text": "Second", "parent_message_uuid": "q"},
    ]
    session = read_one(
        {"chat_messages": entries, "current_leaf_message_uuid": "a"}, report=(report := formats.ReadReport())
    )
    assert report.files[0].abandoned == 1
    assert session.to_openai() == [
        {"role": "user", "content": f"Q\n\n{OUTPUT}"},
        {"role": "assistant", "content": "First"},
    ]
