"""Several writers, killed writers, a full disk and exit, each in real processes."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.calls import recorded

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the writers are forked, so that each starts at once")

PRELUDE = """
import os, random, signal, sys, time
import anthropic
from ctxlab.detector import ContextDecayDetector, background

url, path = sys.argv[1:]
client = anthropic.Anthropic(base_url=url, api_key="test", max_retries=0)

def ask(detector, history, text):
    history.append({"role": "user", "content": text})
    response = detector.messages.create(model="claude-haiku-4-5", max_tokens=9, messages=history)
    history.append({"role": "assistant", "content": response.content})
"""
WITHOUT_MODEL = """
background.LULL_SECONDS = 600
ask(client.with_options(default_headers={"connection": "close"}), [], "the SDK's first call is slow")
client = anthropic.Anthropic(base_url=url, api_key="test", max_retries=0)
"""


def run_script(server, path, *parts):
    script = "\n".join(map(textwrap.dedent, (PRELUDE, *parts)))
    command = [sys.executable, "-c", script, server.url, str(path)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, cwd=path.parent, check=False)
    assert done.returncode == 0, done.stderr
    return done


def typed(path):
    return [[message.text for message in session.messages if message.typed] for session in recorded(path)]


def test_four_processes_lose_no_turn(server, path):
    script = """
        children = []
        for name in "abcd":
            if not (child := os.fork()):
                detector, history = ContextDecayDetector(client, path), []
                for turn in range(50):
                    ask(detector, history, f"{name}{turn}")
                os._exit(0)
            children.append(child)
        assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
    """
    assert run_script(server, path, WITHOUT_MODEL, script).stderr == ""
    state = json.loads(path.read_text())
    assert (state["total_turns"], state["session_count"]) == (200, 4)
    assert sorted(typed(path)) == [[f"{name}{turn}" for turn in range(50)] for name in "abcd"]


def test_a_writer_killed_at_50_random_moments_loses_no_completed_call(server, path):
    script = """
        import json
        from ctxlab.core.formats import read

        moments, completed = random.Random(5), []
        for life in range(50):
            reading, writing = os.pipe()
            if not (child := os.fork()):
                detector, history = ContextDecayDetector(client, path), []
                for turn in range(10_000):
                    ask(detector, history, f"{life}.{turn} " + "padding " * 2000)
                    os.write(writing, f"{life}.{turn}\\n".encode())
            os.close(writing)
            with os.fdopen(reading) as pipe:
                completed.append(pipe.readline().strip())
                time.sleep(moments.uniform(0, 0.02))
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
                completed += pipe.read().split()
            with open(path) as file:
                assert len(completed) <= json.load(file)["total_turns"] <= len(completed) + life + 1
            kept = {m.text.split()[0] for session in read(path) for m in session.messages if m.typed}
            assert kept >= set(completed)
        print(len(completed))
    """
    assert int(run_script(server, path, WITHOUT_MODEL, script).stdout) >= 50
    assert not list(path.parent.glob("*.damaged"))


def test_a_full_disk_fails_no_call_and_spoils_no_file(server, path):
    script = """
        import resource

        detector, history = ContextDecayDetector(client, path), []
        ask(detector, history, "fits")
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, most))
        ask(detector, history, "large " * 1000)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        ask(detector, history, "after")
        os._exit(0)
    """
    assert "could not write" in run_script(server, path, WITHOUT_MODEL, script).stderr
    assert json.loads(path.read_text())["total_turns"] == 3
    assert all(json.loads(line) for line in path.with_name("app.decay.jsonl").read_text().splitlines())
    assert typed(path) == [["fits", "large " * 1000, "after"]]


@pytest.mark.model
def test_exit_waits_for_the_model_and_records_an_open_stream(server, path):
    script = """
        detector, history = ContextDecayDetector(client, path), []
        ask(detector, history, "one")
        assert "torch" not in sys.modules
        ask(detector, history, "two")
        history.append({"role": "user", "content": "three"})
        stream = detector.messages.create(model="claude-haiku-4-5", max_tokens=9, messages=history, stream=True)
        for _ in range(4):
            next(stream)
    """
    assert run_script(server, path, script).stderr == ""
    state = json.loads(path.read_text())
    assert (state["last_response_text"], state["total_turns"]) == ("This is", 3)
    assert len(state["original_vector"]) == len(state["last_response_vector"]) == 384
