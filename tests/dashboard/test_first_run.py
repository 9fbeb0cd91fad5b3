"""A newcomer's first minutes, with the models and without."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import ctxlab
from benchmarks import restarts
from ctxlab.sample_sessions import SAMPLES
from tests.support.dashboard import chart_data, choose, click_turn, download, press, serving, settle
from tests.support.provider_rules import openai_refusals


@pytest.mark.model
def test_open_a_sample_read_it_prune_it_and_compare(page, tmp_path):
    with serving(tmp_path / "store.db") as dashboard:
        page.goto(dashboard.url())
        press(page, "Broadband support that wanders off")
        expect(page.get_by_text(re.compile("It leaves its opening subject at turn"))).to_be_visible()
        expect(page.locator(".quote mark").first).to_be_visible()
        settle(page)
        traces = chart_data(page)
        assert len(traces["alignment"]) == 24
        assert traces["onset"] and traces["contradiction"]

        click_turn(page, 20)
        expect(page.get_by_role("heading", name="Turn 20 of 24")).to_be_visible()
        audit = page.get_by_role("table", name="Audit")
        expect(audit.locator("th")).to_have_text(["#", "Message", "Class", "Age", "Weight", "Fate", "Reason"])
        expect(audit.locator("tbody tr").last).to_contain_text("has decayed below 0.2")

        press(page, "Prune it", "link")
        page.get_by_text("Advanced").click()
        choose(page, "Strategy", "apoptosis")
        press(page, "Export")
        (pruned,) = ctxlab.load(download(page, "Download the pruned session", tmp_path))
        assert 5 < len(pruned.messages) < 25
        assert openai_refusals([message.raw for message in pruned.messages]) == []

        page.goto(page.url.replace("/prune", "/compare") + "&s=window:budget=800")
        rows = page.get_by_role("table", name="Comparison").locator("tbody tr")
        expect(rows).to_have_text([re.compile("^apoptosis"), re.compile("^window:budget=800")])
        expect(page.get_by_text("not what it would have answered")).to_be_visible()


def test_with_no_network_and_no_model_it_says_what_is_missing_and_still_prunes(page, tmp_path):
    with serving(tmp_path / "store.db", env={"HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}) as dashboard:
        page.goto(dashboard.url())
        press(page, "Fixing a rejected billing export")
        expect(page.get_by_role("alert")).to_have_text(
            [re.compile("Not checked.*all-MiniLM-L6-v2"), re.compile("Not checked")]
        )
        expect(page.get_by_text("Drift could not be checked. Contradictions could not be checked.")).to_be_visible()
        expect(page.get_by_role("table", name="Audit")).to_be_visible()
        press(page, "Prune it", "link")
        expect(page.get_by_test_id("stMetricValue").last).to_have_text("Valid")
        press(page, "Compare strategies", "link")
        expect(page.get_by_role("table", name="Comparison").locator("tbody tr")).to_have_count(4)


def test_the_cli_can_import_while_the_dashboard_is_open(page, tmp_path):
    with serving(db := tmp_path / "store.db") as dashboard:
        page.goto(dashboard.url())
        expect(page.get_by_text("Start with a sample")).to_be_visible()
        subprocess.run([sys.executable, "-m", "ctxlab", "import", SAMPLES[1].path, "--db", db], check=True)
        expect(page.locator("tbody tr")).to_contain_text("Fixing a rejected billing export")
        expect(page.get_by_role("button", name="Analyse 1 session")).to_be_visible()


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="it reads Linux's table of sockets")
def test_it_listens_on_loopback_only_whatever_streamlit_is_told(tmp_path):
    with serving(tmp_path / "store.db", env={"STREAMLIT_SERVER_ADDRESS": "127.0.0.2"}) as dashboard:
        rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
        listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{dashboard.port:04X}")]
    assert listening == [f"0100007F:{dashboard.port:04X}"]


@pytest.mark.model
def test_a_restart_under_an_open_live_page_gives_no_traceback(browser, tmp_path):
    assert restarts.tracebacks(browser, tmp_path, 1) == []
