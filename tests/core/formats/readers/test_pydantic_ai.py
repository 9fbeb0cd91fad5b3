from ctxlab.core.model import Media, Usage
from tests.support.cases import case, typed


def test_a_history_that_pydantic_ai_2_82_wrote_for_a_scripted_model():
    session = case("pydantic-ai.json")
    assert [m.text for m in session.messages if m.role == "system"] == ["Be brief.", "Use the tools."]
    assert typed(session.messages) == ["What's in café.txt?", "And this?"]
    assert [(r.call_id, r.is_error) for m in session.messages for r in m.results] == [("c1", True), ("c2", False)]
    assert [session.messages[i].usage for i in session.turns[:2]] == [Usage(100, 20, 0, 80), Usage(140, 10, 80)]
    assert session.messages[-2].parts[-1] == Media("image")
