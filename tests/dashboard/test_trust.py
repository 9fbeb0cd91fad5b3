"""The pages lose no work and say nothing that is not so. The dashboard has no models, which these tests do not need."""

import json
import re
from contextlib import closing

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

import ctxlab
from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.pruning.inputs import as_session
from ctxlab.workspace import Workspace
from tests.support.chats import agent_run, user
from tests.support.dashboard import choose, download, enter, press, resize, serving, settle, visit, wait_for_polls
from tests.support.workspace import CLASH, finished

pytestmark = pytest.mark.xdist_group("trust")


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trust")
    with serving(folder / "store.db", env={"HF_HOME": str(folder / "none"), "HF_HUB_OFFLINE": "1"}) as dashboard:
        yield dashboard
    assert "Traceback" not in dashboard.log.read_text()


@pytest.fixture
def workspace(dashboard):
    """The dashboard's store, as another program sees it."""
    with closing(Workspace(dashboard.log.with_suffix(".db"))) as workspace:
        yield workspace


def add(workspace, title, messages=None):
    return workspace.store.save(replace(as_session(messages or agent_run(1)), id=title, title=title)).id


def card(page, index):
    return page.get_by_role("article", name=f"Message {index}", exact=True)


def test_a_delete_names_what_goes_and_can_be_undone_and_back_keeps_the_search(page, dashboard, workspace):
    for title in ["Apple", "Pear", *(f"Plum {number}" for number in range(30))]:
        add(workspace, title)
    visit(page, dashboard.url(q="apple"))
    page.get_by_label("Select Apple").check()
    settle(page)
    enter(page, "Search", "pear")
    page.get_by_label("Select Pear").check()
    settle(page)
    press(page, "Delete")
    expect(page.get_by_test_id("stPopoverBody")).to_contain_text(
        re.compile(r"Apple \(.*\), not in the list below\s+• Pear")
    )
    press(page, "Delete only the 1 in the list")
    assert workspace.store.held(["Apple", "Pear"]) == ["Apple"]
    press(page, "Undo")
    assert workspace.store.held(["Apple", "Pear"]) == ["Apple", "Pear"]

    rows = page.locator("tbody tr")
    enter(page, "Search", "plum")
    page.get_by_role("button", name="Page 2").click()
    expect(rows).to_have_count(5)
    rows.first.click()
    expect(page.get_by_role("table", name="Audit")).to_be_visible()
    page.go_back()
    expect(rows).to_have_count(5)
    expect(page.get_by_label("Search", exact=True)).to_have_value("plum")
    settle(page)
    enter(page, "Search", "plu")
    expect(rows).to_have_count(25)


def test_a_poll_that_was_under_way_does_not_undo_a_search(page, dashboard, workspace):
    def connect(browser):
        server = browser.connect_to_server()
        server.on_message(lambda data: held.append((browser, data)) if slow else browser.send(data))

    held, slow = [], False
    page.route_web_socket(re.compile("stream"), connect)
    add(workspace, "Quince")
    visit(page, dashboard.url())
    slow = True
    page.get_by_label("Search", exact=True).fill("quince")
    page.keyboard.press("Enter")
    wait_for_polls(page, 2)
    add(workspace, "Quince too")  # which the next poll notices, still with the old URL
    wait_for_polls(page, 2)
    slow = False
    for browser, data in held:
        browser.send(data)
    settle(page)
    expect(page.get_by_label("Search", exact=True)).to_have_value("quince", timeout=5000)
    expect(page.locator("tbody tr")).to_have_count(2)


def test_search_leads_to_the_phrase_however_deep_it_lies(page, dashboard, workspace):
    messages = agent_run(9)
    messages[5]["content"] = "filler line\n" * 4000 + "the Quokka sleeps"
    messages[15]["content"] = "another quokka"
    add(workspace, "Deep", messages)
    visit(page, dashboard.url(q="quokka"))
    expect(page.get_by_role("heading", name="Matching messages (2)")).to_be_visible()
    page.locator("tbody tr", has_text="sleeps").locator("mark").click()
    expect(card(page, 5).locator("mark")).to_be_in_viewport()
    expect(page.get_by_text("2 matching messages")).to_be_visible()
    page.locator("tbody tr", has_text="another quokka").first.click()
    expect(card(page, 15).locator("mark")).to_be_in_viewport()

    visit(page, dashboard.url("session", session="Deep", message=5))
    card(page, 5).get_by_text("Show more").click()
    card(page, 5).get_by_text(re.compile("Show the other .* characters")).click()
    expect(card(page, 5)).to_contain_text("the Quokka sleeps")
    expect(page.get_by_role("heading", name="Turn 3 of")).to_be_visible()

    page.get_by_text("Anchors (0)").click()
    page.get_by_label("What it is about").fill("Typed with care.")
    press(page, "Add anchor")
    expect(page.get_by_text("An anchor needs a name")).to_be_visible()
    expect(page.get_by_label("What it is about")).to_have_value("Typed with care.")


def test_prune_in_two_tabs_with_the_map_a_kind_and_the_download(page, context, dashboard, workspace, tmp_path):
    add(workspace, "Long", agent_run(20))
    visit(page, dashboard.url("prune", session="Long"))
    with closing(context.new_page()) as other:
        visit(other, page.url)
        resize(page, 40)
        expect(page).to_have_url(re.compile("compact"))
        expect(page.get_by_text(re.compile(r"^(3[5-9]|4[0-5])% of ~"))).to_be_visible()
        press(other, "Pin message 5")
    page.get_by_role("group", name="Map of the context").get_by_label(re.compile("^#17,")).click()
    expect(card(page, 17)).to_be_in_viewport()
    settle(page)
    press(page, "Edit message 17")
    page.get_by_role("dialog").get_by_role("textbox").fill("My own words.")
    page.get_by_role("dialog").get_by_role("button", name="Apply").click()
    expect(card(page, 17)).to_contain_text("My own words.")
    settle(page)
    press(page, "Pin message 17")
    expect(card(page, 17).get_by_role("button", pressed=True)).to_have_text(["Pin", "Edit"])
    press(page, "By kind")
    expect(page.get_by_role("combobox", name="Kind")).to_have_value(re.compile("Output of read: 20 messages"))
    press(page, "Apply")
    expect(page.get_by_text("2 messages that you had pinned, kept or edited")).to_be_visible()
    page.keyboard.press("Escape")
    press(page, "Export")
    (pruned,) = ctxlab.load(download(page, "Download the pruned session", tmp_path))
    outputs = [result.text for message in pruned.messages for result in message.results if len(result.text) != 0]
    assert any(output.startswith("line 0 of output 1 ") for output in outputs) and "My own words." in outputs
    assert sum("filler" in output for output in outputs) == 2  # the pinned one and the newest

    visit(page, dashboard.url("prune", session="Long", s=f"window:budget={10**20}"))
    page.get_by_text("Advanced").click()
    expect(page.get_by_role("textbox", name="Most to send (tokens)")).to_have_value(str(10**20))
    assert workspace.saved.draft("Long").spec != f"window:budget={10**20}"


def test_text_being_typed_outlasts_another_tabs_change(page, context, dashboard, workspace):
    add(workspace, "Typed", agent_run(3))
    visit(page, dashboard.url("prune", session="Typed"))
    press(page, "Edit message 3")
    page.get_by_role("dialog").get_by_role("textbox").fill("Half a thought")
    with closing(context.new_page()) as other:
        visit(other, page.url)
        press(other, "Pin message 5")
        wait_for_polls(other, 2)  # long enough for the first tab to poll, which it must not
    page.get_by_role("dialog").get_by_role("button", name="Apply").click()
    expect(card(page, 3)).to_contain_text("Half a thought")
    expect(card(page, 5).get_by_role("button", pressed=True)).to_have_text(["Pin"])


def test_saved_items_survive_a_double_click_and_a_name_in_use(page, dashboard, workspace):
    add(workspace, "Planned")
    plans = {"One": HandPlan("mask"), "Two": HandPlan("dedupe")}
    for name, plan in plans.items():
        workspace.saved.save_plan("Planned", name, plan)
    visit(page, dashboard.url("prune", session="Planned"))
    press(page, "Saved plans")
    enter(page, "Plan name", "Two")
    expect(page.get_by_text("There is already another plan named “Two”")).to_be_visible()
    press(page, "Cancel")
    press(page, "Delete")
    box = page.get_by_role("button", name="Yes, delete").bounding_box()
    for _ in range(2):  # a double click, slow enough for the page to change in between
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        settle(page)
    assert list(workspace.saved.plans("Planned")) == ["Two"]
    page.get_by_test_id("stPopoverBody").get_by_role("button", name="Undo").click()
    settle(page)
    assert workspace.saved.plans("Planned") == plans


def test_a_write_that_the_store_refuses_says_so(page, dashboard, workspace):
    add(workspace, "Brief")
    visit(page, dashboard.url("prune", session="Brief"))
    press(page, "Pin message 1")
    workspace.store.put_doc("draft", "plan", "no plan", "Brief")
    press(page, "Undo")
    expect(page.get_by_role("alert").first).to_contain_text("That was not done. The stored plan cannot be read")


def test_compare_never_picks_a_session_or_a_value_by_itself(page, dashboard, workspace):
    ids = [add(workspace, "Stays"), add(workspace, "Goes")]
    workspace.saved.save_comparison("Old", finished(workspace.replays.comparison(ids[1:], ["none", "mask"])))
    workspace.store.delete("Goes")
    visit(page, dashboard.url("compare", saved="Old"))
    expect(page.get_by_role("button", name="Run it again")).to_be_disabled()
    expect(page.get_by_text("No longer in the store: Goes.")).to_be_visible()

    visit(page, dashboard.url("compare", session="Stays", s=["none", "dedupe"]))
    press(page, "Build a strategy")
    page.get_by_role("spinbutton", name="Newest left whole (tool results)").fill("7")
    press(page, "Add to the comparison")
    expect(page).to_have_url(re.compile("s=mask%3Akeep%3D7"))
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Clear all").first.click()
    expect(page.get_by_text("Choose at least one session.")).to_be_visible()

    six = ["none", *(f"mask:keep={number}" for number in range(1, 6))]
    visit(page, dashboard.url("compare", session="Stays", s=six, show="Tune"))
    page.get_by_role("spinbutton", name="Least recall").fill("0")
    press(page, "Run the tuner")
    expect(page.get_by_text(re.compile("a recall of 0% or more"))).to_be_visible()
    press(page, "Build a strategy")
    expect(page.get_by_role("button", name="Add to the comparison")).to_be_disabled()


def test_settings_keep_each_change_and_say_what_is_in_force(page, context, dashboard, workspace):
    def stored():
        with closing(Workspace(workspace.store.path)) as reopened:
            return reopened.settings

    prices = "Your own prices, in dollars per million tokens"
    visit(page, dashboard.url("settings"))
    with closing(context.new_page()) as stale:
        visit(stale, page.url)
        for price, seconds in ((1, "600"), (2, "")):
            page.get_by_role("textbox", name=prices).fill(f"mine = {price}")
            page.get_by_role("spinbutton", name="Cache lifetime").fill(seconds)
            press(page, "Save prices")
        stale.get_by_label("Price every turn as").fill("mine")
        press(stale, "Save prices")
    pricing = stored().pricing
    assert (pricing.model, pricing.prices["mine"].input, pricing.cache_seconds) == ("mine", 2, None)
    page.get_by_label("Price every turn as").fill("gpt-4o")
    press(page, "Save prices")
    expect(page.get_by_role("alert").filter(has_text="Nothing was saved. Another tab")).to_be_visible()
    enter(page, "NLI model", "/no/such/folder")
    expect(page.get_by_text("There is no model folder /no/such/folder")).to_be_visible()

    choose(page, "Provider", "ollama")
    press(page, "Agree and save")
    choose(page, "Provider", "none")
    expect(page.get_by_text("In force: Text goes to")).to_be_visible()
    expect(page.get_by_text("No text leaves this machine")).to_have_count(0)
    press(page, "Stop using the LLM")
    expect(page.get_by_text("In force: No text leaves this machine.")).to_be_visible()
    assert stored().llm is None


def test_live_keeps_its_session_while_one_types_and_counts_what_it_could_not_check(
    page, dashboard, workspace, tmp_path
):
    def append(name):
        with (tmp_path / f"{name}.jsonl").open("a") as log:
            log.writelines(json.dumps(message) + "\n" for message in [user(f"Log {name}"), *CLASH])

    append("first")
    visit(page, dashboard.url("live"))
    enter(page, "A folder of .decay files, journals or agent logs to follow", str(tmp_path))
    page.get_by_label("Add a message").fill("Typed for the first.")
    for number in range(7):
        append(f"other-{number}")
    expect(page.get_by_text("8 sessions")).to_be_visible()
    expect(page.get_by_text(re.compile(r"not every check is done: \d+ failed\."))).to_be_visible()
    expect(page.get_by_text("None so far")).to_have_count(0)
    expect(page.get_by_text(re.compile(r"^(\d+) unread of \1$"))).to_be_visible()
    press(page, "Add and check")
    (copy,) = workspace.store.sessions("continued")
    assert copy.title.startswith("Log first")
    press(page, "Mark all as read")
    expect(page.get_by_text(re.compile("^0 unread of"))).to_be_visible()
    press(page, "Stop")
