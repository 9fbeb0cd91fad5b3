import json
import subprocess
import sys

import pytest

from ctxlab.sample_sessions import SAMPLES
from tests.support.agent import FAILED, TWO_TASKS, shell

SUPPORT = SAMPLES[0].path


@pytest.mark.model
def test_analyze_finds_the_samples_drift_and_contradiction(run):
    (result,) = json.loads(run("analyze", SUPPORT, "--json").stdout)
    assert result["drift"]["onsets"]
    assert result["contradictions"]["conflicts"]
    assert "It leaves its opening subject at turn" in run("analyze", SUPPORT).stdout


def test_without_models_analyze_says_not_checked_and_compare_still_works(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no-models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def run_afresh(command, status):
        """This process may have the models loaded already."""
        done = subprocess.run([sys.executable, "-m", "ctxlab", command, SUPPORT], capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    done = run_afresh("analyze", status=1)
    assert done.stdout.count("NOT CHECKED") == 2
    assert "all-MiniLM-L6-v2" in done.stderr
    assert "window" in run_afresh("compare", status=0).stdout


@pytest.mark.parametrize(("padding", "said"), [(0, "Trouble in 1 session: 1 loop."), (1000, "when it opens.")])
def test_a_small_import_reports_its_trouble(run, tmp_path, padding, said):
    steps = [message for number in range(padding) for message in shell(f"ls {number}", "a.py")]
    (tmp_path / "log.json").write_text(json.dumps([*TWO_TASKS, *steps, *shell("make", FAILED) * 3]))
    done = run("import", "log.json")
    assert said in done.stdout + done.stderr


@pytest.mark.model
def test_trouble_and_tasks(run, tmp_path):
    (tmp_path / "log.json").write_text(json.dumps([*TWO_TASKS, *shell("make", FAILED) * 3]))
    said = run("analyze", "log.json").stdout
    assert "Trouble: It has 1 loop.\n    Turn 15: The same Bash call failed in the same way 3 times" in said
    assert "Tasks: It seems to hold 2 tasks; carrying the finished ones cost about $" in said
    (record,) = json.loads(run("analyze", "log.json", "--json").stdout)
    assert ([one["kind"] for one in record["trouble"]], record["drift"]["task_starts"]) == (["loop"], [14])


@pytest.mark.model
def test_list_shows_the_checks_that_analyze_ran_on_a_stored_session(run, tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(TWO_TASKS))
    run("import", "log.json")
    (row,) = json.loads(run("list", "--json").stdout)
    assert "has not run" in run("list").stderr
    assert run("analyze", row["id"], "--json").stdout == run("analyze", row["id"], "--json").stdout
    assert "has not run" not in run("list").stderr
