"""From the Library's cost to the message that cost most, in a browser."""

import re
from contextlib import closing

from msgspec.structs import replace
from playwright.sync_api import expect

import ctxlab
from ctxlab.cli.library import list_
from ctxlab.dashboard.library.session_list import row
from ctxlab.workspace import Workspace
from tests.support.dashboard import serving, settle
from tests.support.pages import Page
from tests.support.projects import write_log
from tests.support.shared import ROOT


def test_the_cost_page_agrees_with_the_library_and_leads_to_a_message(page, tmp_path):
    with closing(Workspace(tmp_path / "store.db")) as workspace:
        (id,) = workspace.importer.paths([ROOT / "tests" / "fixtures" / "bill" / "one-hour-cache-verdict.jsonl.gz"]).ids
        workspace.costs.books.update()
        row = workspace.store.info(id)
    with serving(tmp_path / "store.db", env={"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}) as dashboard:
        page.goto(dashboard.url("cost"))
        settle(page)
        expect(page.locator(".note.lead")).to_contain_text(f"1 session cost ${row.cost_usd:.2f} as recorded")
        page.get_by_role("table", name="Costliest messages").locator("tbody tr td").first.click()
        expect(page).to_have_url(re.compile(rf"session\?session={id}&turn=\d+&message=\d+"))
        index = re.search(r"message=(\d+)", page.url)[1]
        expect(page.get_by_role("article", name=f"Message {index}", exact=True)).to_be_in_viewport()


def test_the_library_calls_a_copy_a_copy_and_not_free(tmp_path, capsys):
    (session,) = ctxlab.load(ROOT / "tests" / "fixtures" / "bill" / "one-hour-cache.jsonl")
    with closing(Workspace(tmp_path / "store.db")) as workspace:
        workspace.store.save(session)
        workspace.store.save(replace(session, id="copy", parent=session.id))
        workspace.costs.books.report()
        shown = [row(workspace, workspace.store.info(id)).cells[7].text for id in (session.id, "copy")]
    assert shown[0].startswith("$0.2") and shown[1] == "copy"
    list_(db=tmp_path / "store.db")
    assert "$0.0000" not in capsys.readouterr().out


def test_commands_are_shown_without_backticks(library, tmp_path):
    log = write_log(tmp_path / "log.jsonl", "Task", "/app", "main", ["2026-03-01T12:00"], model="unheard-of")
    library.importer.paths([log])
    assert "run “ctxlab prices”" in Page(library, "cost").text
