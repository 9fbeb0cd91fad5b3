"""Trouble and tasks on the pages, in a browser."""

import json
import re

import pytest
from playwright.sync_api import expect

import ctxlab
from tests.support.agent import FAILED, TWO_TASKS, reply, shell, typed
from tests.support.dashboard import chart_data, press, serving, settle, visit

pytestmark = [pytest.mark.model, pytest.mark.xdist_group("trouble")]

LOGS = {
    "calm": [*typed("List the files."), *shell("ls", "a.py"), *reply("There is a.py.")],
    "looping": [*TWO_TASKS, *shell("make <b>all</b> **now**", FAILED) * 3, *reply("I am stuck.")],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for name, messages in LOGS.items():
        (folder / f"{name}.json").write_text(json.dumps(messages))
    return folder


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory, folder):
    with serving(tmp_path_factory.mktemp("store") / "store.db", "--watch", folder) as dashboard:
        yield dashboard
    assert "Traceback" not in dashboard.log.read_text()


def open_session(page, dashboard, folder, name):
    visit(page, dashboard.url())
    expect(page.get_by_role("table", name="Sessions").locator("tbody tr")).to_have_count(2)
    visit(page, dashboard.url("session", session=ctxlab.load(folder / f"{name}.json")[0].id))


def headings(page):
    return [text.strip() for text in page.locator("h3").all_inner_texts()]


def test_trouble_is_an_alert_and_comes_first_in_the_library(page, dashboard):
    visit(page, dashboard.url("live"))
    expect(page.get_by_role("table", name="Alerts")).to_contain_text("failed in the same way 3 times")
    visit(page, dashboard.url(sort="worst"))
    first = page.get_by_role("table", name="Sessions").locator("tbody tr").first
    expect(first).to_contain_text("looping.json")
    expect(first.locator("td").nth(5)).to_have_text("1")


def test_a_loop_is_in_the_summary_on_the_timeline_and_in_its_panel(page, dashboard, folder):
    open_session(page, dashboard, folder, "looping")
    expect(page.locator(".note.lead")).to_contain_text(re.compile(r"^It has 1 loop\..* 2 tasks; carrying"))
    assert chart_data(page)["loop"] == [0]
    assert headings(page)[:2] == ["Trouble", "Turn 15 of 18"]
    expect(page.get_by_text("Loop, turns 15 to 17")).to_be_visible()
    expect(page.get_by_text("Bash: make <b>all</b> **now** → error: no rule")).to_be_visible()
    expect(page.locator(".shape-label-text").last).to_contain_text(re.compile(r"Task 2: Add keyboard.* carried ~\$"))


def test_a_session_with_nothing_to_report_gives_its_turn_the_width(page, dashboard, folder):
    open_session(page, dashboard, folder, "calm")
    expect(page.locator(".note.lead")).to_contain_text("No loop, failed streak")
    assert headings(page)[0] == "Turn 2 of 2"
    assert "delta" not in chart_data(page)
    assert page.locator("article").first.bounding_box()["width"] > 0.9 * page.viewport_size["width"]


def test_pruning_from_a_task_is_an_offer_that_can_be_undone(page, dashboard, folder):
    open_session(page, dashboard, folder, "looping")
    page.get_by_role("link", name="Prune from here").click()
    expect(page.get_by_text("The context still holds 14 messages from before “Add keyboard")).to_be_visible()
    settle(page)
    choices = page.get_by_role("button", name=re.compile(r"Clear \d+ choice"))
    expect(choices).to_have_count(0)
    press(page, "Drop the finished tasks")
    expect(choices).to_have_text("Clear 14 choices")
    expect(page.get_by_test_id("stMetricValue").last).to_have_text("Valid")
    expect(page.get_by_text("The context still holds")).to_have_count(0)
    press(page, "Undo")
    expect(choices).to_have_count(0)
