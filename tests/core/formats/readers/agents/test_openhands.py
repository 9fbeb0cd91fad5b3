from tests.support.transcripts import (
    ANSWER,
    ASK,
    WITH_TOOLS,
    read_one,
    texts,
    values_in,
)


def test_openhands_parallel_actions_and_condensation():
    (events,) = values_in(WITH_TOOLS["openhands"])
    forgetting = {
        "forgotten_events_start_id": 3,
        "forgotten_events_end_id": 4,
        "summary": "Read it.",
        "summary_offset": 1,
    }
    events[4:4] = [{**events[3], "id": 33}]
    session = read_one([*events, {"id": 6, "source": "agent", "action": "condensation", "args": forgetting}])
    assert len(session.turns) == 2
    assert texts(session.history()) == [ASK, "Read it.", ANSWER]
