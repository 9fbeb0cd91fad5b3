import pytest

import ctxlab
from ctxlab.core.model import Usage
from ctxlab.core.pruning.inputs import as_session
from tests.support.chats import agent_run, with_replies


def test_recorded_usage_calibrates_the_count_despite_an_outlier_and_estimates_are_marked():
    session = as_session(agent_run(12))
    estimated = ctxlab.replay(session, "none")
    sizes = [turn.tokens for turn in estimated.turns]
    recorded = with_replies(session, usage=lambda n: Usage(99_000 if n == 4 else 5000 + round(1.3 * sizes[n])))
    calibrated = ctxlab.replay(recorded, "none")
    assert calibrated.turns[-1].tokens == pytest.approx(5000 + 1.3 * sizes[-1], abs=3)
    assert (estimated.summary.estimated_sessions, calibrated.summary.estimated_sessions) == (1, 0)
