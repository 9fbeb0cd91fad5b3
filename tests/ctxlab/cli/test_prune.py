import codecs
import csv
import io
import json

import ctxlab
from ctxlab.sample_sessions import SAMPLES
from tests.support.chats import reply, user
from tests.support.provider_rules import anthropic_refusals
from tests.support.transcripts import CLAUDE_CODE, claude_reply, claude_user, jsonl, text, values_in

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
