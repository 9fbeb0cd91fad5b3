import json

import pytest

import ctxlab
from ctxlab.llm import OpenAILLM
from ctxlab.sample_sessions import SAMPLES
from tests.support.chats import reply, user
from tests.support.llm_server import llm_server
from tests.support.shared import ROOT


def test_load_warns_of_what_it_skipped(tmp_path):
    (path := tmp_path / "chat.jsonl").write_text(f"{json.dumps(user('Hi'))}\n{{broken\n{json.dumps(reply('Hello'))}\n")
    with pytest.warns(UserWarning, match=r"chat\.jsonl, line 2"):
        (session,) = ctxlab.load(path)
    assert session.to_openai() == [user("Hi"), reply("Hello")]


@pytest.mark.model
def test_drift_gives_contextdecays_scores():
    expected = json.loads((ROOT / "tests" / "fixtures" / "decay" / "expected-scores.json").read_text())
    messages = [message for step in expected["steps"] for message in (user(step["user"]), reply(step["assistant"]))]
    points = ctxlab.drift(messages, system=expected["system"]).points
    assert [point.index for point in points] == list(range(1, len(messages), 2))
    for point, step in zip(points, expected["steps"], strict=True):
        assert point.score == pytest.approx(step["cumulative"]["score"], abs=0.005)
        assert point.recent == pytest.approx(step["recent"]["score"], abs=0.005)
        assert point.level == step["cumulative"]["level"]


@pytest.mark.model
def test_drift_counts_in_the_list_given_and_can_explain_through_an_llm():
    system, *messages = ctxlab.load(SAMPLES[0].path)[0].to_openai()
    (onset,) = ctxlab.drift([system, *messages]).onsets
    with llm_server(lambda prompt: "It turned to bread.") as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        patch.setenv("OPENAI_API_KEY", "test")
        (departure,) = ctxlab.drift(messages, system=system["content"], llm=OpenAILLM()).departures
    assert (departure.start, departure.explanation) == (onset - 1, "It turned to bread.")
