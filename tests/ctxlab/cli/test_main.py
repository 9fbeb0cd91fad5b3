import os
import subprocess
import sys

import pytest

from ctxlab.sample_sessions import SAMPLES

SUPPORT, AGENT = SAMPLES[0].path, SAMPLES[1].path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["analyze", "missing.json"], "missing.json"),
        (["import", "empty.json"], "empty.json"),
        (["prune", AGENT, "-s", "maks"], "Choose from: none"),
        (["prune", AGENT, "-s", "none", "--to", "pdf"], "pdf"),
        (["compare", AGENT, "--model", "home-made"], "No price is known"),
        (["tune", AGENT, "--min-recall", "95"], "between 0 and 1"),
        (["list", "--db", "text.db"], "text.db"),
        (["serve", "--watch", "missing"], "missing"),
    ],
)
def test_bad_input_is_named_without_a_traceback(run, tmp_path, arguments, message):
    (tmp_path / "empty.json").touch()
    (tmp_path / "text.db").write_text("This is not a database, and must stay as it is.")
    assert message in run(*arguments, status=1).stderr


def test_a_store_named_before_the_command_is_used_and_stays_out_of_the_environment(run, tmp_path):
    before = dict(os.environ)
    run("--db", named := tmp_path / "named.db", "import", SUPPORT)
    assert dict(os.environ) == before
    assert not (tmp_path / "store.db").exists()
    assert "Broadband" in run("--db", named, "list").stdout
    assert "Broadband" not in run("list").stdout
    assert "Broadband" not in run("--db", named, "list", "--db", tmp_path / "other.db").stdout


@pytest.mark.parametrize(("command", "status"), [("list", 0), ("cost", 1), ("reread", 1)])
def test_reading_a_mistyped_store_says_so_and_makes_none(run, tmp_path, monkeypatch, command, status):
    assert "no store at tpyo.db" in run(command, "--db", "tpyo.db", status=status).stderr
    monkeypatch.setenv("CTXLAB_DB", "tpyo.db")
    assert "no store at tpyo.db" in run(command, status=status).stderr
    assert not list(tmp_path.glob("tpyo*"))


def test_as_a_program_it_ends_with_a_status_and_no_traceback(tmp_path):
    command = [sys.executable, "-m", "ctxlab", "prune", "missing.json", "-s", "none"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "missing.json" in done.stderr
    assert "Traceback" not in done.stderr
