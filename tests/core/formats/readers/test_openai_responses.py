from msgspec.structs import replace

from ctxlab.core import formats
from tests.support.transcripts import (
    ANSWER,
    ASK,
    ITEMS,
    prompts,
    read_one,
    said,
    values_in,
)


def test_a_web_search_needs_no_output():
    search = {"type": "web_search_call", "action": {"query": "café"}}
    reply = read_one([said("user", ASK), search, said("assistant", ANSWER)]).messages[1]
    assert (reply.calls, reply.text) == ([], ANSWER)


def test_a_call_loses_its_item_id_with_its_reasoning_and_reasoning_needs_its_follower():
    session = read_one(ITEMS)
    ask, reply, output, answer = session.messages

    def written(*messages):
        return values_in(formats.write(replace(session, messages=messages)))[0]

    bare = {key: value for key, value in ITEMS[2].items() if key != "id"}
    assert written(ask, reply.with_parts(reply.parts[1:]), output, answer) == [ITEMS[0], bare, *ITEMS[3:]]
    assert written(ask, reply.with_parts(reply.parts[:1]), answer) == [ITEMS[0], ITEMS[4]]


def test_a_responses_request_with_its_output():
    logged = {"instructions": "Be brief.", "input": ITEMS[:4], "output": ITEMS[4:], "usage": {"input_tokens": 9}}
    session = read_one(logged)
    assert (session.messages[0].role, prompts(session)) == ("system", [None, 9])
    assert values_in(formats.write(session)) == [logged]
