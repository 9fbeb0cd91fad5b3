import shutil
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.billing.prices import Pricing, parse_price
from ctxlab.core.pruning.inputs import as_session
from ctxlab.workspace import Workspace
from tests.support.chats import agent_run
from tests.support.shared import ROOT
from tests.support.workspace import finished

HOUR = ROOT / "tests" / "fixtures" / "bill" / "one-hour-cache.jsonl"


def test_an_import_fills_in_cost_and_hit_rate_and_they_are_the_reports(workspace):
    (id,) = workspace.importer.paths([HOUR]).ids
    total, row = workspace.costs.books.report().total, workspace.store.info(id)
    assert (row.cost_usd, row.hit_rate, row.cost_estimated) == (pytest.approx(total.usd), total.hit_rate, False)
    assert total.input_usd == pytest.approx(0.26, abs=0.005)


def test_a_log_without_usage_gets_an_estimate_that_is_kept_apart(workspace):
    id = workspace.store.save(as_session(agent_run(5))).id
    total = finished(workspace.costs.report_job()).total
    assert (total.input_usd, total.output_usd) == (0, 0)
    assert (workspace.store.info(id).cost_usd, workspace.store.info(id).cost_estimated) == (total.estimated_usd, True)


def test_the_report_follows_copies_deletions_and_prices(workspace):
    (whole,) = ctxlab.load(HOUR)
    start = workspace.store.save(replace(whole, id="start", messages=whole.messages[:2])).id
    alone = workspace.costs.books.report().total.usd
    id = workspace.store.save(whole).id
    assert workspace.costs.books.report().total.turns == len(whole.turns)
    assert workspace.store.info(start).cost_usd == 0
    workspace.store.delete(id)
    assert workspace.costs.books.report().total.usd == workspace.store.info(start).cost_usd == alone
    usual = workspace.settings
    for settings in (replace(usual, pricing=Pricing(prices={"*": parse_price("300")})), usual):
        workspace.save_settings(settings)
        assert (workspace.costs.books.report().total.usd > 10 * alone) == (settings is not usual)
    assert workspace.store.info(start).cost_usd == alone


def test_a_store_of_version_1_gains_the_costs_that_its_records_hold(tmp_path):
    """Its release read the one-hour writes as five-minute ones, and had stored $0.45."""
    path = shutil.copy(ROOT / "tests" / "storage" / "fixtures" / "schema-1-hour-cache.db", tmp_path)
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
    with closing(Workspace(path)) as workspace:
        workspace.costs.catch_up()
        report = finished(workspace.costs.report_job())
        (row,) = workspace.store.sessions()
        assert report.total.input_usd == pytest.approx(0.264, abs=0.002)
        assert (row.cost_usd, row.hit_rate) == (report.total.usd, report.total.hit_rate)


def test_a_store_of_version_4_gains_projects_and_the_right_bill_without_its_files(tmp_path):
    """Its release billed the fast call at $0.42. One session is in its trash."""
    with closing(
        Workspace(shutil.copy(ROOT / "tests" / "storage" / "fixtures" / "schema-4.db", tmp_path))
    ) as workspace:
        workspace.store.trash.restore(workspace.store.trash.contents()[0].key)
        report = workspace.costs.books.report()
        rows = {row.title: row for row in workspace.store.sessions()}
    assert {one.name: round(one.usd, 2) for one in report.by_project} == {
        "(no project)": 0.84,
        "shop": 0.5,
        "blog": 0.2,
    }
    assert (rows["Late night"].project, rows["Late night"].branch, rows["Cart"].agent) == ("shop", "fix", "claude-code")
    assert (rows["Search"].subagent_of, rows["Cart"].tags) == (rows["Cart"].id, ("kept",))
