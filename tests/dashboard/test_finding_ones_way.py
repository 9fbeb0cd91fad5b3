"""A click, a search or a link leads to the place that it names."""

from contextlib import closing

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from ctxlab.core.pruning.inputs import as_session
from ctxlab.workspace import Workspace
from tests.support.agent import FAILED, TWO_TASKS, reply, shell, typed
from tests.support.chats import agent_run
from tests.support.dashboard import press, serving, visit
from tests.support.pages import Page
from tests.support.workspace import CLASH

LOOPING = [*TWO_TASKS, *shell("make all", FAILED) * 3, *reply("I am stuck.")]


def add(workspace, id, messages):
    return workspace.store.save(replace(as_session(messages), id=id, title="The same title")).id


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("way")
    messages = agent_run(3)
    messages[3]["content"] = "the token is here, and after it expires another\n" * 300 + "The token expires after 1 h"
    with closing(Workspace(folder / "store.db")) as workspace:
        add(workspace, "deep", messages)
        add(workspace, "looping", LOOPING)
    with serving(folder / "store.db", env={"HF_HOME": str(folder / "none"), "HF_HUB_OFFLINE": "1"}) as dashboard:
        yield dashboard


def test_a_search_for_common_words_leads_to_the_passage(page, dashboard):
    visit(page, dashboard.url("session", session="deep", message=3, find="The token expires after"))
    expect(page.get_by_role("article", name="Message 3", exact=True).locator("mark").last).to_be_in_viewport()


def test_every_row_of_the_timeline_takes_a_click_and_a_finding_scrolls_each_time(page, dashboard):
    visit(page, dashboard.url("session", session="looping"))
    chart = page.locator(".js-plotly-plot").first
    place = """(chart, [axis, turn]) => {
        const x = chart._fullLayout.xaxis, y = chart._fullLayout[axis], box = chart.getBoundingClientRect()
        return [box.x + x._offset + x.l2p(turn), box.y + y._offset + y._length / 2]
    }"""
    for axis, turn in ("yaxis6", 4), ("yaxis5", 9):  # trouble and cost
        page.mouse.move(*(point := chart.evaluate(place, [axis, turn])))
        expect(page.locator(".hovertext").first).to_contain_text(f"Turn {turn}:", timeout=20_000)
        page.mouse.click(*point)
        expect(page.get_by_role("heading", name=f"Turn {turn} of")).to_be_visible(timeout=20_000)
    assert not any("µ" in tick or "μ" in tick for tick in page.locator(".y5tick").all_text_contents())

    page.set_viewport_size({"width": 420, "height": 500})
    for _ in range(2):
        press(page, "Show turn 15")
        expect(page.locator("article.focus")).to_be_in_viewport(timeout=20_000)
    expect(page.locator(".shape-label-text").last).to_be_hidden()


@pytest.mark.usefixtures("crude_models")
def test_a_turn_with_an_interruption_shows_what_the_user_said(library):
    stop = [*typed("[Request interrupted by user]"), *typed("No, leave the logs alone.")]
    id = add(library, "stopped", [*typed("Tidy."), *shell("rm *.log", "done"), *stop, *reply("Sorry.")])
    page = Page(library, "session", session=id)
    assert "leave the logs alone" in str([data.get("cards") for data in page.components])


@pytest.mark.model
def test_dismissing_a_finding_leaves_the_turn_where_it_is(library):
    page = Page(library, "session", session=add(library, "clash", [*CLASH, *typed("Thanks."), *reply("Bye.")]))
    assert page.widget("number_input", "Turn").value == 2
    assert page.press("Dismiss").widget("number_input", "Turn").value == 2


def test_the_question_before_a_delete_tells_namesakes_apart(library):
    ids = [add(library, str(rounds), agent_run(rounds)) for rounds in (1, 2)]
    text = Page(library, "library", ticked=ids).text
    assert "5 messages)" in text and "7 messages)" in text
