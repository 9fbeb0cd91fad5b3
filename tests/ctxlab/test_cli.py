import codecs
import csv
import io
import json
import socket
import subprocess
import sys

import pytest

import ctxlab
from ctxlab.sample_sessions import SAMPLES
from ctxlab.storage.store import Store
from tests.support.chats import agent_run, reply, user
from tests.support.provider_rules import anthropic_refusals
from tests.support.transcripts import CLAUDE_CODE, claude_reply, claude_user, jsonl, text, values_in

SUPPORT, AGENT = SAMPLES[0].path, SAMPLES[1].path


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXLAB_DB", str(tmp_path / "store.db"))

    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "ctxlab", *map(str, arguments)], capture_output=True, text=True, cwd=tmp_path
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


def test_import_says_what_it_read_and_skipped_and_can_be_repeated(run, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    lines = AGENT.read_text().split("\n")
    (folder / "run.jsonl").write_text("\n".join([*lines[:4], "{broken", *lines[4:]]))
    (folder / "notes.json").write_text("{}")
    first = run("import", folder)
    assert "run.jsonl: claude-code, 1 session, 116 messages" in first.stdout
    assert "run.jsonl, line 5" in first.stderr
    assert "notes.json" in first.stderr
    assert "1 unchanged" in run("import", folder).stdout
    assert "Fixing a rejected billing export" in run("list", "billing").stdout


def test_a_store_is_a_source_too_and_is_left_unchanged(run, tmp_path):
    run("import", SUPPORT, "--db", other := tmp_path / "other.db")
    before = other.read_bytes()
    assert "1 added" in run("import", other).stdout
    assert ctxlab.load(other) == ctxlab.load(SUPPORT)
    assert other.read_bytes() == before


def test_prune_writes_a_new_file_with_its_audit_and_never_replaces_one(run, tmp_path):
    done = run("prune", AGENT, "-s", "distill", "-o", "out.jsonl", "--audit", "audit.csv", "--pin", "2")
    assert "fewer tokens" in done.stderr
    (pruned,), (source,) = ctxlab.load(tmp_path / "out.jsonl"), ctxlab.load(AGENT)
    assert (pruned.format, len(pruned.messages)) == ("claude-code", len(source.messages))
    assert pruned.messages[2].parts == source.messages[2].parts
    assert {row["by"] for row in csv.DictReader(io.StringIO((tmp_path / "audit.csv").read_text("utf-8-sig")))} >= {
        "distill"
    }
    assert "already exists" in run("prune", AGENT, "-s", "none", "-o", "out.jsonl", status=1).stderr
    request = json.loads(run("prune", AGENT, "-s", "apoptosis", "--to", "anthropic").stdout)
    assert anthropic_refusals(request["messages"]) == []


def test_prune_says_so_when_it_cannot_write_a_files_own_format(run, tmp_path):
    (paste := tmp_path / "paste.txt").write_text("User: Hi\nAssistant: Hello")
    done = run("prune", paste, "-s", "none")
    assert "written as openai-chat" in done.stderr
    assert json.loads(done.stdout)["messages"] == [user("Hi"), reply("Hello")]
    assert "written as" not in run("prune", paste, "-s", "none", "--to", "anthropic").stderr
    assert "written as" not in run("prune", AGENT, "-s", "none").stderr


def test_prune_takes_a_logs_main_session_or_the_one_named(run, tmp_path):
    side = [
        claude_user("s1", None, "Search", isSidechain=True),
        claude_reply("s2", "s1", text("Found."), isSidechain=True),
    ]
    (log := tmp_path / "log.jsonl").write_bytes(AGENT.read_bytes() + jsonl(*side))
    whole = run("prune", log, "-s", "none")
    assert values_in(whole.stdout.encode()) == values_in(log.read_bytes())
    assert "subagents" not in whole.stderr
    main = run("prune", log, "-s", "distill", "--audit", "audit.CSV")
    assert "leaves out its inline subagents" in main.stderr
    assert "Found." not in main.stdout
    assert (tmp_path / "audit.CSV").read_bytes().startswith(codecs.BOM_UTF8)
    assert values_in(run("prune", log, "-s", "none", "--session", "2").stdout.encode()) == side
    assert "  2  " in run("prune", log, "-s", "none", "--session", "3", status=1).stderr
    (tmp_path / "other.jsonl").write_bytes(jsonl(*CLAUDE_CODE))
    assert "--session" in run("prune", tmp_path, "-s", "none", status=1).stderr


def test_compare_prints_a_verdict_or_json_and_survives_a_bad_file(run, tmp_path):
    (tmp_path / "bad.json").write_text("nonsense")
    arguments = "compare", AGENT, "bad.json", "-s", "none", "-s", "mask:step=10,keep=3", "-s", "distill"
    done = run(*arguments, "--json", "--model", "gpt-4o", "--jobs", "2")
    none, mask, _ = records = json.loads(done.stdout)
    assert "bad.json" in done.stderr
    assert [record["strategy"] for record in records] == ["none", "mask:step=10,keep=3", "distill"]
    assert (none["literal_recall"], none["line_recall"], mask["invalid_turns"]) == (1, 1, 0)
    assert mask["tokens"] < none["tokens"]
    assert (
        mask["cost_usd"] == ctxlab.replay(ctxlab.load(AGENT)[0], "mask:keep=3,step=10", model="gpt-4o").summary.cost_usd
    )
    verdict = run(*arguments).stdout
    assert "Worth pinning" in verdict
    assert "not what it would have answered" in verdict


def test_exports_and_the_terminal_treat_a_transcript_as_text(run, tmp_path):
    (tmp_path / "chat.json").write_text(
        json.dumps([user("=cmd|' /C calc'!A0 \x1b[31m \ud83d"), reply("ok"), *agent_run(3)[1:]])
    )
    run("compare", "chat.json", "--csv", "out.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert rows[-1]["title"].startswith("'=cmd")
    run("import", "chat.json")
    assert "\x1b" not in run("list").stdout


def test_tune_recommends_a_spec_as_code(run):
    result = json.loads(run("tune", AGENT, "--min-recall", "0.97", "--json").stdout)
    assert min(result["recommended"]["literal_recall"], result["recommended"]["line_recall"]) >= 0.97
    assert repr(result["spec"]) in result["code"]
    assert result["frontier"]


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


def test_serve_names_a_port_that_is_taken(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot be used" in run("serve", "--port", port, status=1).stderr


def test_the_default_store_is_in_the_users_data_folder(run, home, monkeypatch):
    monkeypatch.delenv("CTXLAB_DB")
    run("import", SUPPORT)
    (path,) = home.rglob("ctxlab.db")
    with Store(path) as store:
        assert store.count() == 1
