import json

from hypothesis import given
from hypothesis import strategies as st

from ctxlab.live.bodies import Bodies
from tests.support.chats import user

scalars = st.sampled_from([None, True, 1, 1.0, 2**70, 1e-7, "", "日本語", "a\n\\", "\ud83d", float("inf")])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.fixed_dictionaries({"k": inner}))
requests = st.fixed_dictionaries({"messages": st.lists(values, max_size=4), "other": values})


@given(st.lists(requests, min_size=1, max_size=4), st.sampled_from([None, 2]))
def test_a_body_is_read_and_written_as_plain_json_would_whatever_came_before(sent, indent):
    bodies = Bodies()
    for request in sent:
        request["messages"][:0] = [user("One opening."), user("For all.")]
        body = bodies.parse(json.dumps(request, indent=indent).encode())
        assert repr(body.arguments) == repr(request)
        edited = body.arguments | {"messages": [user("New."), *body.arguments["messages"][1:]]}
        assert repr(json.loads(body.rewritten(edited))) == repr(edited)


def test_a_message_that_was_seen_is_not_parsed_again_and_keeps_its_bytes():
    bodies, opening = Bodies(), b'{"messages": [{"n": 1.50}, {"n": "\\u00e9"}'
    first, second = bodies.parse(opening + b"]}"), bodies.parse(opening + b', {"n": 3}]}')
    assert second.arguments["messages"][0] is first.arguments["messages"][0]
    edited = {"messages": [*second.arguments["messages"][:2], {"n": 4}]}
    assert second.rewritten(edited) == b'{"messages":[{"n": 1.50},{"n": "\\u00e9"},{"n":4}]}'
