import csv
import io
import json

import pytest

import ctxlab
from ctxlab.sample_sessions import SAMPLES
from tests.support.chats import agent_run, reply, user

SUPPORT, AGENT = SAMPLES[0].path, SAMPLES[1].path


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
    assert f"model={ctxlab.load(AGENT)[0].model!r}" in result["code"] == result["routes"]["python"]["code"]


@pytest.mark.parametrize(
    ("route", "shown"),
    [((), ["ctxlab.Pruner(", "claude-code install"]), (("--route", "langchain"), ["PruneMiddleware("])],
)
def test_tune_says_how_to_use_the_spec(run, tmp_path, route, shown):
    (tmp_path / "short.jsonl").write_text("".join(AGENT.read_text().splitlines(keepends=True)[:30]))
    said = run("tune", "short.jsonl", "--min-recall", "0", "--max-tokens", "100000", *route).stdout
    assert [text for text in ("ctxlab.Pruner(", "claude-code install", "PruneMiddleware(") if text in said] == shown


def test_an_unknown_route_is_refused_at_once(run):
    assert "Choose from: python, " in run("tune", "absent.json", "--route", "cobol", status=1).stderr
