"""The filter that Library, Cost and Compare share, and the trends."""

import re
from contextlib import closing

from playwright.sync_api import expect

from ctxlab.storage.filters import SessionFilter
from ctxlab.workspace import Workspace
from tests.support.dashboard import choose, press, serving, settle, visit
from tests.support.pages import Page
from tests.support.projects import write_log, write_logs


def filled(workspace, folder):
    workspace.importer.paths([write_logs(folder / "logs")])
    workspace.costs.books.update()
    return workspace


def test_each_page_keeps_to_the_filter_in_its_url(library, tmp_path):
    march = {"project": "shop", "since": "2026-03", "until": "2026-03"}
    filled(library, tmp_path)
    assert [row[0] for row in Page(library, "library", **march).table("Sessions")] == ["Late night", "Cart", "↳ Search"]
    cost = Page(library, "cost", **march)
    assert [(row[0], row[-1]) for row in cost.table("Spend by month")] == [("2026-03", "$0.40")]
    assert Page(library, "compare", **march).widget("multiselect", "Sessions (3)")


def test_trends_stand_against_the_period_before_and_an_unrun_check_is_not_a_zero(library, tmp_path):
    rows = Page(filled(library, tmp_path), "library", since="2026-04", until="2026-04").table("Trends")
    assert rows[0] == ["Spend", "$0.30", "$0.40", "-25%"]
    assert rows[2][1] == "not checked"


def test_a_bad_date_is_named_and_the_rest_of_the_filter_holds(library, tmp_path):
    page = Page(filled(library, tmp_path), "library", since="soon", project="blog")
    assert "'soon' is not a date" in page.text
    assert [row[0] for row in page.table("Sessions")] == ["Post"]


def test_a_week_leads_to_its_sessions_and_the_filter_follows_to_cost(page, tmp_path):
    with closing(Workspace(tmp_path / "store.db")) as workspace:
        filled(workspace, tmp_path)
    with serving(tmp_path / "store.db", env={"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}) as dashboard:
        visit(page, dashboard.url())
        choose(page, "Project", "shop")
        page.locator(".js-plotly-plot .point path").first.click(force=True)
        expect(page).to_have_url(re.compile("since=2026-03-10&until=2026-03-15"))
        expect(page.get_by_role("table", name="Sessions").locator("tbody tr")).to_have_count(2)
        page.get_by_role("link", name="Cost").click()
        expect(page.locator(".note.lead")).to_contain_text("2 sessions cost $0.30")
        expect(page).to_have_url(re.compile("cost.*project=shop"))
        settle(page)
        with page.expect_download() as started:
            page.get_by_role("button", name="CSV").first.click()
        assert "project,shop,3," in started.value.path().read_text(encoding="utf-8-sig")
        press(page, "Clear the filter")
        expect(page.locator(".note.lead")).to_contain_text("4 sessions cost $0.70")


def test_trends_of_all_time_chart_every_week_and_compare_its_halves(library, tmp_path):
    write_log(tmp_path / "logs/old.jsonl", "Old", "/home/ann/shop", "main", ["2025-10-01T09:00"])
    weeks = filled(library, tmp_path).store.trends(SessionFilter()).weeks
    assert round(sum(week.usd for week in weeks.values()), 2) == 0.8
    page = Page(library, "library")
    assert page.table("Trends")[0][:3] == ["Spend", "$0.70", "$0.10"]
    assert "2026-01-10 to 2026-04-20. Before is the first half, from 2025-10-01." in page.text
