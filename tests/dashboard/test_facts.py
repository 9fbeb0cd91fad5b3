import pytest
from playwright.sync_api import expect

import ctxlab
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.progress import no_progress
from ctxlab.core.replay.verdict import what_it_keeps
from ctxlab.sample_sessions import FOLDER
from tests.support.dashboard import chart_data, press, serving, settle, visit

CHAT = FOLDER / "long-chat.json"


@pytest.mark.model
def test_the_facts_view_shows_what_is_lost_and_a_click_pins_it(page, tmp_path):
    def click_allergy():
        chart = page.locator(".js-plotly-plot").first
        x, y = chart.evaluate(
            """({_fullLayout: {xaxis, yaxis}}) => [
                xaxis.l2p(40) + xaxis._offset,
                yaxis.l2p(yaxis.ticktext.findIndex(text => text.includes("severe sesame"))) + yaxis._offset,
            ]"""
        )
        chart.hover(position={"x": x, "y": y}, force=True)
        page.wait_for_selector(".hovertext")
        chart.click(position={"x": x, "y": y}, force=True)
        settle(page)

    with serving(tmp_path / "store.db", CHAT) as dashboard:
        visit(page, dashboard.url("session", session=ctxlab.load(CHAT)[0].id))
        expect(page.locator(".compared").first.locator("mark")).to_have_text(["£18,000", "now £22,000", "£24,500"])
        expect(page.get_by_text("Pruning removes the statement in messages 7, 33.")).to_be_visible()
        press(page, "Facts", "radio")
        summary = page.get_by_text("At the last turn, apoptosis has lost")
        before = summary.inner_text()
        assert {"kept", "lost", "outdated, gone"} <= set(chart_data(page))
        click_allergy()
        expect(page.locator(".ytick", has_text="Pinned: Before anything else")).to_be_visible()
        expect(summary).not_to_have_text(before)
        click_allergy()
        expect(summary).to_have_text(before)


@pytest.mark.model
def test_every_page_counts_the_same_current_facts(library):
    (session,), spec, replays = ctxlab.load(CHAT), "memory:budget=1000", library.replays
    library.store.save(session)
    (summary,) = replays.runner().compare([session], [spec]).summaries
    on_route = replays.on_route(replays.choice(spec, session), [session], "request", Pricing(), no_progress)
    assert what_it_keeps(summary) in on_route
    job = replays.timeline(session, spec)
    assert job.wait(300)
    job = replays.fact_history(job.result, library.analyses.conflicts_of(session).conflicts)
    assert job.wait(300)
    assert sum(row.states[-1] in ("kept", "lost") for row in job.result.rows) == summary.facts
