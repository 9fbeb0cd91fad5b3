import pytest

from ctxlab.core.errors import SpecError


def test_a_link_cannot_choose_where_summaries_go(workspace):
    with pytest.raises(SpecError, match="Leave out llm="):
        workspace.replays.checked("summarize:llm=openai:gpt-4o")
    with pytest.raises(SpecError, match="Choose one in Settings"):
        workspace.replays.checked("summarize")
