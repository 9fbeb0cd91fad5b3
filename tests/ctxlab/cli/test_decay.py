import json
import shutil

import pytest
import typer
from typer.testing import CliRunner

from ctxlab.cli import decay
from ctxlab.core.errors import CtxlabError
from tests.support.calls import DECAY_FIXTURES, SCRIPT
from tests.support.provider_server import ProviderServer

app = typer.Typer()
for command in (decay.check, decay.status, decay.reset):
    app.command()(command)


def run(*arguments, typed=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=typed)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copyfile(DECAY_FIXTURES / "second-session.decay", tmp_path / "context.decay")


@pytest.fixture
def server(monkeypatch):
    with ProviderServer() as running:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", running.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        yield running


@pytest.mark.model
def test_check_explains_locally_moves_the_checkpoint_and_is_no_new_session(path, server):
    report = json.loads(run("check", "--json").stdout)
    for name in ("cumulative", "recent"):
        assert report[name]["score"] == pytest.approx(SCRIPT["steps"][6][name]["score"], abs=0.0005)
    assert "soave" in report["cumulative"]["explanation"] and report["alignment"] < 0.25
    assert server.requests == []
    again = run("check", "--no-explain").stdout
    assert "sessions=2, turns=7" in again and "recent     : score=1.000" in again and "why" not in again
    assert json.loads(path.read_text())["session_count"] == 2


@pytest.mark.model
def test_check_asks_the_provider_with_explain(path, server):
    server.say("Wine,\x1b[2J not bicycles.")
    assert 'why: "Wine,?[2J not bicycles."' in run("check", "--explain").stdout


@pytest.mark.model
def test_check_shows_no_invisible_character(path, server):
    server.say("Wine,\u202e not\u200b bicycles.")
    assert 'why: "Wine,? not? bicycles."' in run("check", "--explain").stdout


def test_check_says_when_there_is_no_fingerprint(path):
    shutil.copyfile(DECAY_FIXTURES / "not-yet-fingerprinted.decay", path)
    assert "no fingerprint yet" in run("check").stderr


def test_status_changes_nothing(path):
    before = path.read_bytes()
    lines = run("status", "--file", path).stdout.splitlines()
    assert lines[1:4] == ["Sessions     : 2", "Total turns  : 7", "Fingerprinted: True"]
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.parametrize(
    ("arguments", "typed", "left"),
    [((), "y\n", []), ((), "n\n", [".jsonl"]), (("--yes",), None, []), ((), "", [".decay", ".jsonl"])],
)
def test_reset_asks_before_it_deletes_a_journal(path, arguments, typed, left):
    path.with_name("context.decay.jsonl").write_text("{}\n")
    run("reset", *arguments, typed=typed)
    assert sorted(file.suffix for file in path.parent.glob("context.*")) == left


def test_reset_does_not_ask_without_a_journal(path):
    assert run("reset").exit_code == 0 and not path.exists()


@pytest.mark.parametrize("command", ["check", "status", "reset"])
@pytest.mark.parametrize(
    ("name", "cause"), [("absent.decay", "no such file"), ("notes.txt", "not valid JSON"), ("sub", "")]
)
def test_bad_input_is_named_and_left_alone(path, command, name, cause):
    (path.parent / "notes.txt").write_text("not a fingerprint")
    (path.parent / "sub").mkdir()
    error = run(command, "--file", name).exception
    assert isinstance(error, CtxlabError) and name in str(error) and cause in str(error)
    assert (path.parent / "notes.txt").exists()
