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
