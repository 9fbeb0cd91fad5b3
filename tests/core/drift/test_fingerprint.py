import json
import random
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from ctxlab.core import formats
from ctxlab.core.drift import analyze
from ctxlab.core.drift.fingerprint import clean_text, level_of
from ctxlab.core.providers.chat import read_messages
from tests.support.shared import ROOT


def script():
    return json.loads((ROOT / "tests" / "fixtures" / "decay" / "expected-scores.json").read_text())


@pytest.mark.model
def test_scores_are_contextdecays():
    steps = script()["steps"]
    chat = [{"role": "system", "content": script()["system"]}]
    chat += [{"role": role, "content": step[role]} for step in steps for role in ("user", "assistant")]
    for point, step in zip(analyze(read_messages(chat)).points, steps, strict=True):
        assert (point.score, point.recent) == pytest.approx(
            (step["cumulative"]["score"], step["recent"]["score"]), abs=0.005
        )
        assert point.level == step["cumulative"]["level"]


@pytest.mark.model
@pytest.mark.parametrize(("name", "turn"), [("not-yet-fingerprinted", 1), ("first-session", 4), ("second-session", 7)])
def test_a_decay_file_ends_on_its_own_scores(name, turn):
    (session,) = formats.read(ROOT / "tests" / "fixtures" / "decay" / f"{name}.decay")
    point, step = analyze(session).points[-1], script()["steps"][turn - 1]
    assert (point.score, point.recent) == pytest.approx(
        (step["cumulative"]["score"], step["recent"]["score"]), abs=0.005
    )


def test_a_reply_after_forgotten_ones_has_no_recent_score():
    (session,) = formats.read(ROOT / "tests" / "fixtures" / "decay" / "second-session.decay")
    assert [point.recent is None for point in analyze(session, Letters()).points[-3:]] == [False, True, False]


def test_levels_start_at_their_floors():
    scores = (0.55, 0.5499, 0.40, 0.25, 0.2499, -1)
    assert [level_of(score) for score in scores] == ["on_track", "mild", "mild", "significant", "severe", "severe"]


def test_cleaning():
    text = "## Plan\n**Do** [this](http://x.y) with `code`\n```py\nx = 1\n```\nrow | a | b |\n snake_case"
    assert clean_text(text) == "Plan Do this with row snake_case"


class Letters:
    """Counts characters, so that any difference between two texts shows in their vectors."""

    def __init__(self, *args, **options):
        pass

    def encode(self, texts, **options):
        if not isinstance(texts, str):
            return np.array([self.encode(text) for text in texts])
        counts = np.bincount([0, *(ord(character) % 128 for character in texts)], minlength=128)
        return counts / np.linalg.norm(counts)


def peer_scores(cases, folder):
    """Runs in a process of its own, since it swaps the model that contextdecay loads."""
    sys.modules["sentence_transformers"] = SimpleNamespace(SentenceTransformer=Letters)
    from contextdecay import ContextDecayDetector

    for n, (system, chat) in enumerate(cases):
        replies = (SimpleNamespace(content=[SimpleNamespace(type="text", text=m["content"])]) for m in chat[1::2])
        client = SimpleNamespace(messages=SimpleNamespace(create=lambda replies=replies, **request: next(replies)))
        detector = ContextDecayDetector(client, persist=f"{folder}/{n}.decay", explain=False)
        scores = []
        for end in range(1, len(chat), 2):
            detector.messages.create(system=system, messages=chat[:end])
            report = detector.decaycheck()
            scores += [report.cumulative.score, report.recent.score]
        print(json.dumps(scores))


def random_chats():
    chance = random.Random(0)
    marks = ["a", "bc", "d", " ", "\n", "*", "**", "`", "```", "#", "# ", "|", "[", "](", ")"]

    def text():
        return "".join(chance.choices(marks, k=chance.choice([0, 1, 8, 20])))

    def turn():
        asked = chance.choice([text(), text(), [{"type": "text", "text": f"block {text()}"}]])
        return [{"role": "user", "content": asked}, {"role": "assistant", "content": text()}]

    return [(text(), [message for _ in range(chance.randint(1, 7)) for message in turn()]) for _ in range(300)]


@pytest.mark.skipif(not find_spec("contextdecay"), reason="the bench extra is not installed")
def test_any_chat_scores_as_in_contextdecay(tmp_path):
    source = "import sys, tests.core.drift.test_fingerprint as t; t.peer_scores(t.random_chats(), sys.argv[1])"
    peer = subprocess.run(
        [sys.executable, "-c", source, tmp_path], cwd=ROOT, capture_output=True, text=True, check=True
    )
    for (system, chat), line in zip(random_chats(), peer.stdout.splitlines(), strict=True):
        points = analyze(read_messages(chat, system), Letters()).points
        scores = [score for point in points for score in (point.score, point.recent)]
        assert scores == pytest.approx(json.loads(line), abs=1e-5), (system, chat)
