import json

from ctxlab.sample_sessions import SAMPLES

SUPPORT, AGENT = SAMPLES[0].path, SAMPLES[1].path


def test_analyze_finds_the_samples_drift_and_contradiction(run):
    (result,) = json.loads(run("analyze", SUPPORT, "--json").stdout)
    assert result["drift"]["onsets"]
    assert result["contradictions"]["conflicts"]
    assert "It leaves its opening subject at turn" in run("analyze", SUPPORT).stdout


def test_without_models_analyze_says_not_checked_and_compare_still_works(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no-models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = run("analyze", SUPPORT, status=1)
    assert done.stdout.count("NOT CHECKED") == 2
    assert "all-MiniLM-L6-v2" in done.stderr
    assert "distill" in run("compare", SUPPORT).stdout
