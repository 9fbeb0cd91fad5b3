import json

from playwright.sync_api import expect

import ctxlab
from tests.support.dashboard import choose, enter, press, serving, visit
from tests.support.errands import courier, errands
from tests.support.llm_server import llm_server


def test_it_asks_first_resumes_after_a_failure_and_shows_the_replies_side_by_side(page, tmp_path):
    (log := tmp_path / "errands.json").write_text(json.dumps(errands()))
    with (
        llm_server() as server,
        serving(tmp_path / "store.db", log, env={"OPENAI_BASE_URL": f"{server.url}/v1"}) as app,
    ):
        server.act = courier
        url = app.url("compare", session=ctxlab.load(log)[0].id, s=["none", "mask:keep=1"], show="Verify")
        visit(page, url)
        expect(page.get_by_text("First choose the model to ask")).to_be_visible()
        visit(page, app.url("settings"))
        choose(page, "Provider", "openai")
        press(page, "Agree and save")

        visit(page, url)
        enter(page, "Turns to ask", "12")
        expect(page.get_by_text("This sends 24 requests")).to_contain_text(f"127.0.0.1:{server.server_port}")
        assert not server.requests

        server.faults = [None] * 4 + [401] * 3
        press(page, "Send them")
        expect(page.get_by_text("Incomplete. On the 2 answered of 12 turns")).to_be_visible()
        expect(page.get_by_text("the key was not accepted")).to_be_visible()

        press(page, "Send them")
        expect(page.get_by_text("does worse with mask:keep=1")).to_contain_text("On 12 turns")
        assert len(server.requests) == 24 + 3

        visit(page, page.url)
        expect(page.get_by_text("does worse with mask:keep=1")).to_be_visible()
        expect(page.get_by_text("Makes up depot/some_guess.txt").first).to_be_visible()
        expect(page.get_by_role("button", name="Send them")).to_have_count(0)
        assert len(server.requests) == 24 + 3
