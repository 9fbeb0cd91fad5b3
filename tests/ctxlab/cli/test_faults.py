"""The machine gets in the way: a store that cannot be written, a full device, signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ctxlab.sample_sessions import FOLDER
from tests.support.transcripts import EXAMPLES

COMMAND = [sys.executable, "-m", "ctxlab"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full, /proc and resource limits")


@pytest.fixture
def chat(run, tmp_path):
    (tmp_path / "chat.json").write_bytes(EXAMPLES["openai-chat"])
    run("import", "chat.json")
    return "chat.json"


def test_reread(run, chat):
    assert "1 unchanged" in run("reread").stdout
    assert "no session 'nope'" in run("reread", "nope", status=1).stderr


def test_a_read_only_store_is_searched_and_never_written(run, chat, tmp_path, monkeypatch):
    before = (tmp_path / "store.db").read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # permissions do not bind root
    found = run("list", "espresso")
    assert "café" in found.stdout
    assert "read-only" in found.stderr
    assert "espresso" in run("prune", chat, "-s", "none").stdout
    assert "read-only" in run("import", chat, status=1).stderr
    assert (tmp_path / "store.db").read_bytes() == before


@on_linux
def test_a_full_disk_and_a_full_device(chat):
    import resource

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "list"], stdout=full, stderr=subprocess.PIPE, text=True, preexec_fn=no_room)
    assert "It is only read" in done.stderr
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "ctxlab: The output cannot be written: No space left on device.",
    )


@on_linux
@pytest.mark.parametrize(("number", "send"), [(signal.SIGINT, "killpg"), (signal.SIGTERM, "kill")])
def test_a_signal_as_workers_start_leaves_none_and_no_traceback(run, number, send):
    arguments = [
        "compare",
        FOLDER / "coding-agent.jsonl",
        FOLDER / "support-drift.json",
        "-s",
        "distill",
        "--jobs",
        "2",
    ]
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
    )
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while process.poll() is None and len(children.read_text().split()) < 2:
        time.sleep(0.01)
    getattr(os, send)(process.pid, number)
    _, errors = process.communicate(timeout=60)  # the pipes close only once every worker has gone
    assert "Traceback" not in errors
    assert process.returncode == 128 + number
