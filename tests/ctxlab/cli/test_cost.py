import json

import pytest

from tests.support.chats import agent_run, call, reply, result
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
