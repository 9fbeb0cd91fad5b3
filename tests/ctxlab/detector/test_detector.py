import asyncio
import json
import shutil
import stat
import threading
from unittest.mock import MagicMock

import pytest

from ctxlab.core.backends import embedding
from ctxlab.core.errors import ModelUnavailableError, SpecError
from ctxlab.detector import ContextDecayDetector, DecayLevel, files
from ctxlab.sample_sessions import SAMPLES
from tests.support.calls import DECAY_FIXTURES, SCRIPT, ask, client_for, recorded, run, said
from tests.support.chats import user
from tests.support.provider_server import Reply

pytestmark = pytest.mark.model

STEPS = SCRIPT["steps"]


def play(server, detector, steps, history=None):
    history = [] if history is None else history
    for step in steps:
        server.say(step["assistant"])
        ask(detector, history, step["user"], system=SCRIPT["system"])


def assert_scores(report, step):
    for name in ("cumulative", "recent"):
        score, expected = getattr(report, name), step[name]
        assert score.score == pytest.approx(expected["score"], abs=0.0005)
        assert (score.level, score.triggered) == (expected["level"], expected["triggered"])
    assert (report.session_count, report.total_turns) == (step["session"], step["turn"])


def follow_script(server, path, first, second):
    """The script's two sessions, each through its own kind of detector, with a check after every call."""
    history, kinds = [], iter((first, second))
    for step in STEPS:
        if step["new_detector_first"]:
            detector = next(kinds)(server.anthropic(), persist=str(path), explain=False)
        play(server, detector, [step], history)
        assert_scores(detector.decaycheck(), step)
        assert [detector.is_fingerprinted, detector.session, detector.turn] == [
            step[name] for name in ("is_fingerprinted", "session", "turn")
        ]


def test_scores_are_contextdecays_at_every_step(server, path):
    follow_script(server, path, ContextDecayDetector, ContextDecayDetector)
    (session,) = recorded(path)
    assert (len(session.turns), session.meta["restarts"]) == (8, [session.messages[9].id])


@pytest.mark.parametrize("ours_first", [True, False])
def test_contextdecay_and_we_carry_on_from_each_others_files(server, path, ours_first):
    theirs = pytest.importorskip("contextdecay", reason="the bench extra is not installed").ContextDecayDetector
    follow_script(server, path, *((ContextDecayDetector, theirs) if ours_first else (theirs, ContextDecayDetector)))


def test_the_file_is_the_one_contextdecay_writes(server, path):
    detector = ContextDecayDetector(server.anthropic(), path, explain=False)
    play(server, detector, STEPS[:3])
    detector.decaycheck()
    play(server, detector, STEPS[3:4])
    detector.flush()
    ours, theirs = (json.loads(file.read_text()) for file in (path, DECAY_FIXTURES / "first-session.decay"))
    assert list(ours) == list(theirs)
    for key, value in theirs.items():
        assert ours[key] == (pytest.approx(value, abs=1e-4) if key.endswith("vector") else value), key
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_we_carry_on_from_a_file_of_contextdecays(server, path):
    shutil.copyfile(DECAY_FIXTURES / "first-session.decay", path)
    path.chmod(0o640)
    detector = ContextDecayDetector(server.anthropic(), path)
    assert_scores(detector.decaycheck(explain=False), STEPS[3] | {"session": 2})
    play(server, detector, STEPS[4:5])
    assert_scores(detector.decaycheck(explain=False), STEPS[4])
    assert recorded(path)[0].meta["fingerprint_text"] == json.loads(path.read_text())["original_text"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_another_models_vectors_are_never_compared_with_ours(server, path):
    state = json.loads((DECAY_FIXTURES / "first-session.decay").read_text())
    path.write_text(json.dumps(state | {key: [0.6, 0.8] for key in state if key.endswith("vector")}))
    detector = ContextDecayDetector(server.anthropic(), path, explain=False)
    assert detector.decaycheck().cumulative.score == pytest.approx(STEPS[3]["cumulative"]["score"], abs=0.0005)
    assert json.loads(path.read_text())["original_vector"] == [0.6, 0.8]  # a check alone leaves them to their app
    play(server, detector, STEPS[4:5])
    assert_scores(detector.decaycheck(), STEPS[4])
    assert {len(value) for key, value in json.loads(path.read_text()).items() if key.endswith("vector")} == {384}


def test_the_report_prints_as_contextdecays(server, path):
    report = ContextDecayDetector(server.anthropic(), path).decaycheck()
    assert str(report).splitlines() == [
        "DecayReport (sessions=1, turns=0)",
        "  cumulative : score=1.000 | on_track | OK",
        "  recent     : score=1.000 | on_track | OK",
    ]
    assert report.cumulative.level is DecayLevel.ON_TRACK
    assert not path.exists()


@pytest.fixture
def drifted(path):
    shutil.copyfile(DECAY_FIXTURES / "second-session.decay", path)
    return path


def test_an_anthropic_client_explains_and_that_is_no_turn(server, drifted):
    detector = ContextDecayDetector(server.anthropic(), drifted)
    server.say("From bicycles to wine.", Reply(status=500))
    report = detector.decaycheck()
    assert report.cumulative.explanation == "From bicycles to wine."
    assert "soave" in report.recent.explanation.lower() and "provider gave no" in report.recent.explanation
    assert [request["model"] for request in server.requests] == ["claude-haiku-4-5-20251001"] * 2
    assert detector.turn == 7


@pytest.mark.parametrize("api", ["chat", "gemini"])
def test_other_clients_explain_only_when_given_a_model(server, drifted, api):
    local = ContextDecayDetector(client_for(server, api, False), drifted).decaycheck()
    assert "soave" in local.cumulative.explanation and server.requests == []
    server.say("From bicycles to wine.")
    asked = ContextDecayDetector(client_for(server, api, False), drifted, explainer_model="small").decaycheck()
    assert asked.cumulative.explanation == "From bicycles to wine."


def test_an_async_client_explains_in_an_async_check(server, drifted):
    detector = ContextDecayDetector(server.anthropic(asynchronous=True), drifted)
    assert "soave" in detector.decaycheck().cumulative.explanation
    server.say("From bicycles to wine.")
    assert asyncio.run(detector.adecaycheck()).cumulative.explanation == "From bicycles to wine."


def test_an_anchor_makes_its_subject_on_topic(server, drifted):
    detector = ContextDecayDetector(server.anthropic(), drifted, explain=False, anchors={"tax": "Income tax returns."})
    before = detector.decaycheck()
    detector.add_anchor("wine", "Which wines go with which dishes, such as risotto.")
    after = detector.decaycheck()
    assert before.alignment < 0.25 < 0.4 < after.alignment == after.anchors["wine"]
    assert (after.anchor, after.cumulative.score) == ("wine", before.cumulative.score)
    ask(detector, [], "Hello")
    assert recorded(drifted)[0].meta["anchors"] == detector.anchors


@pytest.mark.parametrize("keep", [None, 3, 1])
def test_on_drift_is_called_once_for_a_lasting_departure(server, path, keep):
    chat = json.loads(SAMPLES[0].path.read_text(encoding="utf-8"))["messages"]
    texts = [message["content"] for message in chat if message["role"] != "tool" and message["content"]]
    reports, history = [], []

    def on_drift(report):
        reports.append((report, threading.current_thread()))
        detector.decaycheck()
        raise RuntimeError("a callback's failure stops nothing")

    detector = ContextDecayDetector(server.anthropic(), path, explain=False, on_drift=on_drift)
    for asked, replied in zip(texts[1::2], texts[2::2], strict=True):
        server.say(replied)
        history = history[len(history) + 1 - keep :] if keep else history
        ask(detector, history, asked, system=texts[0])
    detector.flush()
    ((report, thread),) = reports
    assert 7 <= report.total_turns <= 10  # the baking begins at turn 6
    assert report.onset and thread is not threading.current_thread()


def test_calls_do_not_wait_for_the_model_and_a_check_does(server, path, monkeypatch):
    loaded, load = threading.Event(), embedding.load_model
    monkeypatch.setattr(embedding, "load_model", lambda *arguments: loaded.wait(30) and load(*arguments))
    detector = ContextDecayDetector(server.anthropic(), path, explain=False)
    play(server, detector, STEPS[:3])
    state = json.loads(path.read_text())
    assert (state["total_turns"], state["context_frozen"], state["original_vector"]) == (3, True, None)
    loaded.set()
    assert_scores(detector.decaycheck(), STEPS[2])
    assert len(json.loads(path.read_text())["original_vector"]) == 384


def test_a_missing_model_fails_the_check_and_no_call(server, path, tmp_path, caplog):
    (tmp_path / "no-model").mkdir()
    detector = ContextDecayDetector(server.anthropic(), path, embedding_model=str(tmp_path / "no-model"))
    play(server, detector, STEPS[:3])
    with pytest.raises(ModelUnavailableError, match="no-model"):
        detector.decaycheck()
    assert "could not score" in caplog.text
    assert len(recorded(path)[0].turns) == 3


@pytest.mark.parametrize("held", [1, 50])
def test_calls_go_on_while_the_file_cannot_be_written_and_none_is_lost(server, tmp_path, caplog, monkeypatch, held):
    monkeypatch.setattr(files, "MAX_UNSAVED", held)
    (tmp_path / "blocked").write_text("a file where the folder should be")
    path, history = tmp_path / "blocked" / "app.decay", []
    detector = ContextDecayDetector(server.anthropic(), path, explain=False)
    play(server, detector, STEPS[:3], history)
    assert_scores(detector.decaycheck(), STEPS[2])
    assert caplog.text.count("could not write") == 1
    (tmp_path / "blocked").unlink()
    play(server, detector, STEPS[3:4], history)
    assert_scores(detector.decaycheck(), STEPS[3])
    assert len(recorded(path)[0].turns) == 4


@pytest.mark.parametrize("damage", [b"", b'{"original_vector": [0.1, ', b"[1]", b"\xff\xfe\x00", b'{"name": "other"}'])
def test_a_damaged_file_is_set_aside(server, path, caplog, damage):
    path.write_bytes(damage)
    detector = ContextDecayDetector(server.anthropic(), path)
    ask(detector, [], "Hello")
    (aside,) = path.parent.glob("app.decay.*.damaged")
    assert (aside.read_bytes(), detector.session, detector.turn) == (damage, 1, 1)
    assert aside.name in caplog.text


def test_a_request_that_we_cannot_read_is_still_sent(server, path, caplog):
    detector = ContextDecayDetector(server.openai(), path)
    response = detector.chat.completions.create(model="gpt-4o", messages=[{"role": "narrator", "content": "Once"}])
    assert response.choices[0].message.content == "This is reply 1."
    assert "narrator" in caplog.text


def test_the_mock_clients_of_an_apps_own_tests_work(path):
    client = MagicMock()
    client.messages.create.return_value = MagicMock(content=[MagicMock(type="text", text="Mocked.")])
    ask(detector := ContextDecayDetector(client, path), [], "Hello")
    assert (detector.turn, recorded(path)[0].messages[-1].text) == (1, "Mocked.")


def test_an_image_is_kept_out_of_the_decay_file(server, path):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 50_000}}
    run(ContextDecayDetector(server.anthropic(), path), "anthropic", "create", False, [user([image])])
    assert path.stat().st_size < 20_000


def test_the_journal_can_be_turned_off(server, path):
    detector = ContextDecayDetector(server.openai(), path, journal=False)
    run(detector, "chat", "create", False, [said("chat", "Hello")])
    assert [session.format for session in recorded(path)] == ["decay"]
    assert not path.with_name("app.decay.jsonl").exists()


def test_reset_begins_again_and_keeps_the_journal_unless_told(server, drifted):
    detector, journal = ContextDecayDetector(server.anthropic(), drifted), drifted.with_name("app.decay.jsonl")
    ask(detector, [], "Hello")
    detector.reset()
    assert (detector.session, detector.turn, detector.is_fingerprinted) == (1, 0, False)
    assert (drifted.exists(), journal.exists()) == (False, True)
    ask(detector, [], "Hello")
    assert json.loads(drifted.read_text())["session_count"] == 1
    detector.reset(journal=True)
    assert not journal.exists()


@pytest.mark.parametrize("options", [{"anchors": ["text"]}, {"anchors": {"name": " "}}, {"on_drift": asyncio.sleep}])
def test_wrong_options_are_raised_at_once(server, path, options):
    with pytest.raises(SpecError):
        ContextDecayDetector(server.anthropic(), path, **options)
