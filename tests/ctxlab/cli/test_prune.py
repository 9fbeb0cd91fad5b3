import codecs
import csv
import io
import json

import pytest

import ctxlab
from ctxlab.sample_sessions import SAMPLES
from tests.support.chats import reply, user
from tests.support.provider_rules import anthropic_refusals
from tests.support.transcripts import CLAUDE_CODE, CODEX, PI, claude_reply, claude_user, jsonl, text, values_in

SUPPORT, AGENT = SAMPLES[0].path, SAMPLES[1].path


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


@pytest.mark.parametrize(
    ("records", "start", "command"),
    [
        (CLAUDE_CODE, "", "claude --resume"),
        (CODEX, "rollout-2026-01-01T10-00-00-", "codex resume"),
        (PI, "2026_", "pi"),
    ],
)
def test_each_fork_is_a_new_session_beside_the_untouched_original(run, tmp_path, records, start, command):
    (logs := tmp_path / "logs").mkdir()
    (log := logs / f"{start}0a1b2c3d-0000-4000-8000-000000000001.jsonl").write_bytes(jsonl(*records))
    said = [run("prune", log, "-s", "truncate:max_tokens=20", "--fork").stdout for _ in range(2)]
    forks = set(logs.iterdir()) - {log}
    assert log.read_bytes() == jsonl(*records) and len(forks) == 2
    assert len({ctxlab.load(path)[0].id for path in logs.iterdir()}) == 3
    for fork in forks:
        assert fork.name.startswith(start) and fork.stem[-36:] in fork.read_text()
        assert any(line.startswith(command) and fork.stem[-36:] in line for line in "".join(said).splitlines())


def test_only_an_agents_log_can_be_forked(run):
    assert "--fork takes" in run("prune", SUPPORT, "--target", "50%", "--fork", status=1).stderr
