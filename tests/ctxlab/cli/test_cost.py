import json

import pytest

from tests.support.chats import agent_run, call, reply, result
from tests.support.projects import write_log
from tests.support.shared import ROOT

HOUR = ROOT / "tests" / "fixtures" / "bill" / "one-hour-cache.jsonl"
KEY = "sk-ant-api03-" + "Zq8x" * 9


@pytest.fixture
def leaky(tmp_path):
    """A key and a password are shown early, and used after any strategy has cut them."""
    messages = agent_run(8, 60)[:-1]
    messages[1]["content"] = f"Deploy with {KEY}"
    messages[3]["content"] += f"\nAPI_KEY={KEY}\npassword: tr0ub4dor_x\nplain_name"
    messages += [call("go", command=f"deploy {KEY} tr0ub4dor_x plain_name"), result("go", "ok"), reply("Done.")]
    (tmp_path / "leaky.json").write_text(json.dumps(messages))
    return "leaky.json"


def test_paths_and_the_library_give_one_object_with_the_recorded_figures(run):
    direct = json.loads(run("cost", HOUR, "--json").stdout)
    assert direct["input_usd"] == pytest.approx(0.264, abs=0.002)
    assert direct["output_usd"] > 0 == direct["estimated_usd"]
    assert "empty" in run("cost", status=1).stderr
    run("import", HOUR)
    for _ in range(2):
        assert json.loads(run("cost", "--json").stdout) == direct
    assert run("cost").stdout.startswith(direct["summary"])


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_no_report_shows_a_secret_and_one_of_figures_quotes_nothing(run, leaky, flags):
    compare = "compare", leaky, "-s", "window:budget=1500"
    assert "plain_name" in run(*compare, *flags).stdout
    for command in (compare, ("cost", leaky)):
        shown = run(*command, *flags)
        assert "Zq8x" not in shown.stdout + shown.stderr and "tr0ub4dor" not in shown.stdout + shown.stderr
        bare = run(*command, *flags, "--figures-only").stdout
        assert not any(word in bare for word in ("plain_name", "Deploy", "file_1", "leaky"))


def test_redact_masks_an_export_and_leaves_it_readable(run, leaky):
    assert KEY in run("prune", leaky, "-s", "none").stdout
    written = run("prune", leaky, "-s", "none", "--redact").stdout
    assert "Zq8x" not in written and "tr0ub4dor" not in written
    assert json.loads(json.loads(written)[-3]["tool_calls"][0]["function"]["arguments"]) == {
        "command": "deploy [secret] [secret] plain_name"
    }


def test_compare_exits_non_zero_past_a_limit(run, leaky):
    compare = "compare", leaky, "-s", "none", "-s", "window:budget=1500"
    run(*compare, "--max-cost", 5, "--min-recall", 0, "--max-invalid-turns", 0)
    assert "over the limit of 0.1" in run(*compare, "--max-cost", 0.1, status=3).stderr
    none, window = json.loads(run(*compare, "--min-recall", 1, "--json", status=3).stdout)
    assert not none["limits_broken"] and window["limits_broken"][0].startswith("literal recall is")
    assert "between 0 and 1" in run(*compare, "--min-recall", 95, status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_compare_shows_the_change_since_a_baseline(run, leaky, tmp_path, encoding):
    compare = "compare", leaky, "-s", "window:budget=1500"
    (saved,) = json.loads(run(*compare, "--json").stdout)
    baseline = [{**saved, "relative_net_cost": saved["relative_net_cost"] - 0.25}]
    (tmp_path / "baseline.json").write_text(json.dumps(baseline), encoding)
    assert "+0.250×" in run(*compare, "--baseline", "baseline.json").stdout
    assert "leaky.json is not what" in run(*compare, "--baseline", leaky, status=1).stderr


def test_advice_on_many_sessions_says_how_many_were_tried(run, tmp_path):
    for number in range(32):
        write_log(tmp_path / "logs" / f"{number}.jsonl", f"Task {number}", "/app", "main", ["2026-03-01T12:00"] * 2)
    shown = run("cost", "logs").stdout
    assert "the 30 costliest of 32 sessions" in shown and "Do not prune" not in shown


def test_each_ranked_saving_names_the_setting_of_its_agent(run):
    report = json.loads(run("cost", HOUR, "--json", "--no-replay").stdout)
    assert all("CLAUDE_CODE_PROMPT_CACHE_TTL" in saving["how"] for saving in report["savings"])


def test_a_log_with_its_tools_says_which_cost_most_and_which_were_never_called(run, tmp_path):
    log = write_log(tmp_path / "log.jsonl", "Task", "/app", "main", ["2026-03-01T12:00"] * 3)
    tools = [{"name": name, "description": "Words. " * n, "input_schema": {}} for name, n in (("Map", 9000), ("Ls", 9))]
    shape = {"type": "api-request-shape", "shape": {"system": [{"text": "Be brief. " * 200}], "tools": tools}}
    log.write_text(log.read_text() + json.dumps(shape) + "\n")
    report = json.loads(run("cost", log, "--json", "--no-replay").stdout)
    assert [part["name"] for part in report["opening"]] == ["Map", "System prompt", "Ls"]
    assert report["unused_tools"] == ["Map", "Ls"]
    assert any("--disallowedTools" in saving["how"] for saving in report["savings"])


def test_advice_on_the_caches_lifetime_names_its_projects(run, tmp_path):
    for project, lifetime, minutes in (("shop", "5m", ("00", "20", "40")), ("blog", "1h", ("00",))):
        times = [f"2026-03-01T12:{minute}" for minute in minutes]
        log = write_log(tmp_path / f"logs/{project}.jsonl", project.upper(), f"/srv/{project}", "main", times)
        split = {f"ephemeral_{lifetime}_input_tokens": 100_000}
        written = json.dumps({"cache_creation_input_tokens": 100_000, "cache_creation": split, "input_tokens": 1})
        log.write_text(log.read_text().replace('"input_tokens": 100000', written[1:-1]))
    savings = json.loads(run("cost", "logs", "--json", "--no-replay").stdout)["savings"]
    evidence = {saving["how"][-3:-1]: saving["evidence"] for saving in savings if saving["kind"] == "lifetime"}
    assert "shop. Set it only there." in evidence["1h"] and "blog. Set it only there." in evidence["5m"]
