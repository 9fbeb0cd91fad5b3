from ctxlab.core.model import Usage
from tests.support.transcripts import (
    CHAT,
    read_one,
)


def test_only_the_task_is_typed_in_a_trajectory():
    demo, reply = {"role": "user", "content": "Example", "is_demo": True}, {"role": "assistant", "content": "ls"}
    response = {"model": "m", "usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4}}}
    history = [demo, CHAT[0], {**reply, "extra": {"response": response}}, {"role": "user", "content": "café.txt"}]
    for record in (
        {"history": history, "trajectory": [reply]},
        {"trajectory_format": "mini-swe-agent-1", "messages": history},
    ):
        session = read_one(record)
        assert [message.author for message in session.messages] == ["client", "person", "model", "tool"]
        assert session.to_openai()[2] == reply
    assert session.messages[2].usage == Usage(9, 0, 4)
