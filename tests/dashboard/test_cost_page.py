"""From the Library's cost to the message that cost most, in a browser."""

import re
from contextlib import closing

from playwright.sync_api import expect

from ctxlab.workspace import Workspace
from tests.support.dashboard import serving, settle
from tests.support.shared import ROOT


def test_the_cost_page_agrees_with_the_library_and_leads_to_a_message(page, tmp_path):
    with closing(Workspace(tmp_path / "store.db")) as workspace:
        (id,) = workspace.importer.paths([ROOT / "tests" / "fixtures" / "bill" / "one-hour-cache-verdict.jsonl.gz"]).ids
        row = workspace.store.info(id)
    with serving(tmp_path / "store.db", env={"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}) as dashboard:
        page.goto(dashboard.url("cost"))
        settle(page)
        expect(page.locator(".note.lead")).to_contain_text(f"1 session cost ${row.cost_usd:.2f} as recorded")
        page.get_by_role("table", name="Costliest messages").locator("tbody tr td").first.click()
        expect(page).to_have_url(re.compile(rf"session\?session={id}&turn=\d+&message=\d+"))
        index = re.search(r"message=(\d+)", page.url)[1]
        expect(page.get_by_role("article", name=f"Message {index}", exact=True)).to_be_in_viewport()
