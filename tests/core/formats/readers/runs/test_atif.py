from ctxlab.core import formats
from tests.support.cases import CASES
from tests.support.transcripts import (
    WITH_TOOLS,
    read_one,
    values_in,
)


def test_an_atif_continuation_names_its_parent_and_repeats_no_turn():
    (run,) = values_in(WITH_TOOLS["atif"])
    copied = {**run["steps"][2], "is_copied_context": True}
    plain = {"step_id": 4, "source": "agent", "message": "ls", "observation": {"results": [{"content": "café.txt"}]}}
    more = read_one({**run, "steps": [run["steps"][0], copied, plain]}, "trajectory.cont-1.json")
    assert more.parent == read_one(run, "trajectory.json").id
    assert [message.author for message in more.messages] == ["person", "client", "model", "tool"]


def test_a_subagent_is_a_session_and_a_step_without_a_model_call_is_no_turn():
    main, sub = formats.read(CASES / "atif-subagent.json")
    assert (sub.parent, sub.title, main.turns, sub.turns) == (main.id, "Shelf two.", [1], [1])
