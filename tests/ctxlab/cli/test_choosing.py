"""The shared filter, and stored ids, on the command line."""

import csv
import json
import time

import pytest

from tests.support.projects import write_log, write_logs


@pytest.fixture
def logs(run, tmp_path):
    run("import", write_logs(tmp_path / "logs"))
    return tmp_path / "logs"


def bill(run, *arguments):
    return json.loads(run("cost", "--json", "--no-replay", *arguments).stdout)


def listed(run, *arguments):
    return json.loads(run("list", "--json", *arguments).stdout)


def spent(rows):
    return {row["name"]: round(row["input_usd"] + row["output_usd"], 2) for row in rows}


def test_files_and_the_library_give_the_same_tables(run, logs):
    for report in (bill(run), bill(run, logs)):
        assert spent(report["by_project"]) == {"shop": 0.5, "blog": 0.2}
        assert spent(report["by_month"]) == {"2026-03": 0.4, "2026-04": 0.3}


@pytest.mark.parametrize(
    ("flags", "usd"),
    [
        ("--since 2026-03-31 --until 2026-03-31", 0.1),
        ("--until 2026-03", 0.4),
        ("--project shop --since 2026-04-01", 0.1),
        ("--branch fix", 0.2),
        ("--used-model HAIKU", 0.7),
        ("--used-model opus", 0),
    ],
)
def test_a_filter_takes_calls_and_both_its_days_count(run, logs, flags, usd):
    assert bill(run, *flags.split())["usd"] == bill(run, logs, *flags.split())["usd"] == pytest.approx(usd)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be set")
def test_days_follow_a_change_of_time_zone(run, tmp_path, monkeypatch):
    run("import", write_log(tmp_path / "a.jsonl", "A", "/a", "main", ["2026-03-31T23:00+00:00"]))
    months = []
    with monkeypatch.context() as patch:
        for zone in ("UTC0", "JST-9"):
            patch.setenv("TZ", zone)
            time.tzset()
            months += spent(bill(run)["by_month"])
    time.tzset()
    assert months == ["2026-03", "2026-04"]


def test_list_sorts_and_puts_a_subagent_under_its_parent(run, logs):
    rows = listed(run, "--sort", "project")
    assert [(row["project"], row["title"]) for row in rows[:1]] == [("blog", "Post")]
    titles = [row["title"] for row in rows]
    assert titles[titles.index("Cart") + 1] == "Search"
    assert [row["date"] for row in listed(run, "--branch", "fix")] == ["2026-04-01"]
    assert "$0.20" in run("list", "--sort", "cost").stdout


def test_commands_take_the_ids_that_list_prints(run, logs):
    (cart,) = [row["id"] for row in listed(run) if row["title"] == "Cart"]
    assert bill(run, cart)["usd"] == pytest.approx(0.3)  # with its subagent
    assert bill(run, cart, logs / "post.jsonl")["usd"] == pytest.approx(0.5)
    assert "Cart" in run("prune", cart, "-s", "none").stdout
    assert json.loads(run("compare", cart, "-s", "none", "--json").stdout)[0]["sessions"] == 1


def test_compare_takes_the_filter_on_files_and_on_the_library(run, logs):
    for source in ([], [logs]):
        assert (
            json.loads(run("compare", *source, "-s", "none", "--json", "--project", "shop").stdout)[0]["sessions"] == 3
        )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--project shpo", "Choose from: blog, shop"),
        ("--since 03/04/2026", "is not a date"),
        ("--since 2026-05 --until 2026-04", "before it starts"),
    ],
)
def test_a_mistyped_filter_is_refused(run, logs, flags, said):
    for command in ("list", "cost", "compare", "tune"):
        assert said in run(command, *flags.split(), status=1).stderr


def test_the_csv_says_how_sure_each_figure_is(run, logs, tmp_path):
    run(
        "import", write_log(tmp_path / "new.jsonl", "New", "/new", "main", ["2026-05-01T12:00"], model="claude-opus-99")
    )
    run("cost", "--no-replay", "--csv", tmp_path / "bill.csv")
    with open(tmp_path / "bill.csv", encoding="utf-8-sig", newline="") as file:
        projects = {row["name"]: row["certainty"] for row in csv.DictReader(file) if row["by"] == "project"}
    assert projects == {"new": "estimated", "shop": "recorded", "blog": "recorded"}
