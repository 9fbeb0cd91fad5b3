"""Each page's main task, in a browser."""

import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

import ctxlab
from ctxlab.sample_sessions import SAMPLES
from ctxlab.workspace import Workspace
from tests.support.chats import call, reply, result, user
from tests.support.dashboard import (
    chart_data,
    choose,
    click_turn,
    download,
    enter,
    press,
    resize,
    serving,
    settle,
    visit,
    wait_for_polls,
)
from tests.support.llm_server import llm_server

# One worker runs them all, in order, since they share a dashboard.
pytestmark = [pytest.mark.model, pytest.mark.xdist_group("pages")]

SUPPORT, AGENT, FACTS, CHUNKS, JAPANESE, DECAY, LONG_CHAT = (ctxlab.load(sample.path)[0].id for sample in SAMPLES)
KEPT_WHOLE = "Newest left whole (tool results)"


@pytest.fixture(scope="module")
def llm():
    with llm_server(lambda prompt: "They began to talk about bread.") as server:
        yield server


def fill_model_cache(db):
    """The dashboard still imports and analyses the samples, but finds the models' outputs in its store's cache."""
    with closing(Workspace(db)) as workspace:
        for sample in SAMPLES:
            (session,) = ctxlab.load(sample.path)
            workspace.analyses.drift_of(session)
            workspace.analyses.conflicts_of(session)


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory, llm):
    folder = tmp_path_factory.mktemp("dashboard")
    fill_model_cache(folder / "store.db")
    env = {"OPENAI_BASE_URL": f"{llm.url}/v1", "OPENAI_API_KEY": "sk-never-shown"}
    with serving(folder / "store.db", *(sample.path for sample in SAMPLES), env=env) as dashboard:
        yield dashboard
    assert "Traceback" not in dashboard.log.read_text()


def metrics(page):
    return page.get_by_test_id("stMetricValue").all_inner_texts()


def test_library_sorts_searches_tags_and_hands_a_selection_to_compare(page, dashboard):
    visit(page, dashboard.url())
    rows = page.get_by_role("table", name="Sessions").locator("tbody tr")
    expect(rows.locator("svg")).to_have_count(len(SAMPLES) - 1)  # chunks have no replies
    press(page, "Messages")
    expect(rows.first).to_contain_text("Fixing a rejected billing export")
    page.get_by_text("Worst first").click()
    expect(page).to_have_url(re.compile("sort=worst"))
    settle(page)
    worst = [
        sum(int(cell) for cell in row.locator("td").all_inner_texts()[3:6] if cell.isdigit()) for row in rows.all()
    ]
    assert worst == sorted(worst, reverse=True)
    assert worst[0] > 0

    enter(page, "Search", "tomatoes")
    expect(rows).to_have_text([re.compile("Broadband")])
    expect(page.get_by_role("table", name="Matching messages")).to_contain_text("tomatoes")
    rows.first.get_by_role("checkbox").check()
    settle(page)
    enter(page, "Search", "")
    rows.filter(has_text="billing export").get_by_role("checkbox").check()
    settle(page)
    press(page, "Tag")
    enter(page, "Tags, with commas between", "look")
    expect(rows.filter(has_text="#look")).to_have_count(2)
    page.keyboard.press("Escape")
    press(page, "Compare strategies")
    expect(page.get_by_text("Sessions (2)")).to_be_visible()


def test_library_takes_an_upload_names_a_bad_one_and_deletes(page, dashboard, tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps([user("An uploaded question"), reply("An answer")]))
    (tmp_path / "bad.json").write_text("{nonsense")
    visit(page, dashboard.url())
    press(page, "Add sessions")
    page.locator("input[type=file]").set_input_files([tmp_path / "mine.json", tmp_path / "bad.json"])
    expect(page.get_by_role("alert")).to_contain_text("bad.json")
    page.keyboard.press("Escape")
    settle(page)
    press(page, "Dismiss")
    row = page.locator("tbody tr", has_text="An uploaded question")
    row.get_by_role("checkbox").check()
    settle(page)
    press(page, "Delete")
    press(page, "Delete from the store")
    expect(row).to_have_count(0)


def test_session_keeps_its_turn_and_a_dismissal_across_a_reload(page, dashboard):
    visit(page, dashboard.url("session", session=FACTS))
    assert chart_data(page)["contradiction"]
    counted = page.get_by_text(re.compile(r"among \d+ statements checked"))
    before = int(counted.inner_text().split()[0])
    click_turn(page, 3)
    press(page, "Next")
    expect(page.get_by_role("heading", name="Turn 4 of 14")).to_be_visible()
    press(page, "Dismiss")
    expect(counted).to_contain_text(f"{before - 1} among")
    press(page, "Confirm")
    expect(page.get_by_text("Confirmed")).to_be_visible()
    visit(page, page.url)
    expect(page.get_by_role("heading", name="Turn 4 of 14")).to_be_visible()
    expect(counted).to_contain_text(f"{before - 1} among")
    expect(page.get_by_text("Confirmed")).to_be_visible()
    expect(page.get_by_text("Show the 1 dismissed")).to_be_visible()
    press(page, "Survival map", "radio")
    assert "kept" in chart_data(page)
    click_turn(page, 9)


def test_a_decay_file_opens_on_its_fingerprint_and_chunks_say_why_they_have_no_timeline(page, dashboard):
    visit(page, dashboard.url("session", session=DECAY))
    assert {"cumulative", "recent"} <= set(chart_data(page))
    assert None in chart_data(page)["cumulative"]  # the gap where calls are missing
    expect(page.get_by_text("The file lacks the replies to")).to_be_visible()
    visit(page, dashboard.url("session", session=CHUNKS))
    expect(page.get_by_text("There is no timeline, because this session holds no reply.")).to_be_visible()
    expect(page.get_by_text(re.compile(r"Chunk \d+ \(takes precedence\)")).first).to_be_visible()
    visit(page, dashboard.url("session", session="gone", turn="x"))
    expect(page.get_by_text("that the store does not hold")).to_be_visible()


def test_widgets_whose_scripts_load_late_show_their_values(page, dashboard):
    held, scripts = [], "**/static/js/{TextInput,NumberInput,Selectbox}*"
    page.route(scripts, lambda route: held.append(route))
    page.goto(dashboard.url("prune", session=AGENT, s="mask:keep=3"))
    page.get_by_text("Advanced").click()
    page.get_by_text("Spec", exact=True).or_(page.get_by_text("Add a step")).first.wait_for()
    page.get_by_text("Largest", exact=True).click()  # which runs the page again
    expect(page).to_have_url(re.compile("Largest"))
    wait_for_polls(page, 1)
    assert held
    for route in held:
        route.continue_()
    expect(page.get_by_role("textbox", name="Spec")).to_have_value("mask:keep=3")
    expect(page.get_by_role("combobox", name="Strategy")).to_have_value("mask")
    expect(page.get_by_role("spinbutton", name=KEPT_WHOLE)).to_have_value("3")


def test_prune_by_hand_with_undo_and_a_plan_that_outlasts_a_restart(page, tmp_path):
    offline = {"HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    with serving(tmp_path / "store.db", SAMPLES[1].path, env=offline) as dashboard:
        visit(page, dashboard.url("prune", session=AGENT, s="none"))
        whole = metrics(page)
        press(page, "Largest", "radio")
        page.locator("article").first.get_by_role("button", name="Drop").click()
        settle(page)
        expect(page.locator("article").first).to_contain_text("hand: dropped")
        dropped = metrics(page)
        assert dropped[0] != whole[0]
        press(page, "Undo")
        expect(page.get_by_test_id("stMetricValue")).to_have_text(whole)
        press(page, "Redo")
        expect(page.get_by_test_id("stMetricValue")).to_have_text(dropped)

        press(page, "Range")
        page.get_by_text("Only tool output").click()
        press(page, "Apply")
        page.keyboard.press("Escape")
        expect(page.get_by_test_id("stMetricValue").nth(2)).not_to_have_text(dropped[2])
        press(page, "Missed", "radio")
        expect(page.get_by_role("table", name="What was lost")).to_contain_text("hand: dropped")
        press(page, "Undo")

        press(page, "All", "radio")
        press(page, "Edit message 0")
        page.get_by_role("dialog").get_by_role("textbox").fill("A shorter task.")
        page.get_by_role("dialog").get_by_role("button", name="Apply").click()
        expect(page.locator("article").first).to_contain_text("A shorter task.")
        settle(page)
        resize(page, 50)
        page.get_by_text("Advanced").click()
        expect(page.get_by_role("textbox", name="Spec")).to_have_value(re.compile("compact"))
        settle(page)
        halved = metrics(page)
        assert int(re.sub(r"\D", "", halved[0])) <= int(re.sub(r"\D", "", whole[0])) * 0.56
        press(page, "Saved plans")
        press(page, "Save")
        expect(page.get_by_test_id("stPopoverBody").get_by_role("alert")).to_have_text("Give it a name first.")
        enter(page, "Plan name", "Half")
        page.keyboard.press("Escape")
        enter(page, "Spec", "maks")
        expect(page.get_by_role("alert")).to_contain_text("There is no strategy 'maks'")
        enter(page, "Spec", "mask")
        enter(page, KEPT_WHOLE, "3")
        expect(page).to_have_url(re.compile("keep%3D3"))

    with serving(tmp_path / "store.db", env=offline) as dashboard:
        visit(page, dashboard.url("prune", session=AGENT))
        expect(page.get_by_text("The strategy shown now is mask:keep=3.")).to_be_visible()
        press(page, "Saved plans")
        press(page, "Reopen")
        press(page, "Yes, reopen")
        page.keyboard.press("Escape")
        expect(page.get_by_test_id("stMetricValue")).to_have_text(halved)
        press(page, "Export")
        (exported,) = ctxlab.load(download(page, "Download the pruned session", tmp_path))
        assert (exported.format, exported.messages[0].text) == ("claude-code", "A shorter task.")


def test_compare_gives_a_verdict_the_details_a_tuned_spec_and_a_report(page, dashboard, tmp_path):
    visit(page, dashboard.url("compare", session=[AGENT, SUPPORT], s=["distill", "mask:keep=10", "window:budget=8000"]))
    expect(page.get_by_text(re.compile(r"mask:keep=10 costs \d+% more than not pruning"))).to_be_visible()
    verdict = page.get_by_text("The evidence is too thin").inner_text()
    expect(page.locator(".js-plotly-plot")).to_have_count(4)
    press(page, "Context at a turn", "radio")
    expect(page.locator("article").nth(2).locator(".pane")).to_have_count(4)
    press(page, "What was lost", "radio")
    expect(page.get_by_role("table", name="Worth pinning")).to_be_visible()
    press(page, "By session", "radio")
    expect(page.get_by_role("table", name="By session").locator("tbody tr")).to_have_count(2)
    press(page, "Tune", "radio")
    page.get_by_label("Least recall, %").and_(page.locator("input")).fill("95")
    press(page, "Run the tuner")
    expect(
        page.get_by_text(re.compile("too thin to choose.* For a recall of 95% or more, .* leads so far"))
    ).to_be_visible()

    press(page, "Save or export")
    enter(page, "Comparison name", "First")
    report = download(page, "HTML report", tmp_path)
    visit(page, dashboard.url("compare", saved="First"))
    expect(page.get_by_text("The evidence is too thin")).to_have_text(verdict)
    page.goto(report.as_uri())
    expect(page.locator(".warning").first).to_have_text(verdict)
    expect(page.locator(".js-plotly-plot .main-svg").first).to_be_visible()


def test_live_shows_an_appended_turn_and_its_alert_without_a_reload(page, dashboard, tmp_path):
    def append(*messages):
        with (tmp_path / "chat.jsonl").open("a") as log:
            log.writelines(json.dumps(message) + "\n" for message in messages)

    append(user("The inventory API listens on port 8080."), reply("Understood."))
    visit(page, dashboard.url("live"))
    enter(page, "A folder of .decay files, journals or agent logs to follow", str(tmp_path))
    expect(page.get_by_text("2 messages · 1 turn")).to_be_visible()
    append(user("The inventory API listens on port 9090."), reply("A brand new turn."))
    expect(page.locator("article").last).to_contain_text("A brand new turn.")
    expect(page.get_by_role("table", name="Alerts")).to_contain_text("9090")
    settle(page)
    press(page, "Stop")


def test_live_checks_pasted_chunks_and_an_added_message(page, dashboard):
    visit(page, dashboard.url("live"))
    page.get_by_role("radio", name="RAG chunks").click()
    page.get_by_label("Text to check").fill("Returns are accepted within 30 days.\n\nShipping is free above 50 euros.")
    press(page, "Check")
    expect(page.get_by_text("No likely contradiction was found among 2 statements.")).to_be_visible()
    enter(page, "Add a chunk", "Returns are accepted within 14 days.")
    expect(page.locator(".quote mark")).to_have_text(["30", "14"])


def test_settings_say_what_goes_where_and_nothing_is_sent_before_a_click(page, dashboard, llm):
    visit(page, dashboard.url("settings"))
    page.get_by_label("Price every turn as").fill("home-made")
    press(page, "Save prices")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved. No price is known")
    choose(page, "Provider", "openai")
    expect(page.get_by_text(re.compile("This will be sent to .*127.0.0.1"))).to_be_visible()
    expect(page.get_by_text("OPENAI_API_KEY, which is set")).to_be_visible()
    press(page, "Agree and save")
    assert "sk-never-shown" not in page.content()

    visit(page, dashboard.url("compare", session=AGENT, s=["none", "summarize:trigger=9000,keep=2000"]))
    expect(page.get_by_role("button", name="Send them and run")).to_be_visible()
    visit(page, dashboard.url("session", session=SUPPORT))
    assert llm.requests == []
    press(page, "Send them and explain")
    expect(page.get_by_text("They began to talk about bread.")).to_be_visible()
    assert not any(b"sk-never-shown" in path.read_bytes() for path in dashboard.log.parent.glob("store.*"))


MARKUP = (
    '<img src="http://127.0.0.1:9/a.png" onerror="alert(1)"></script><script>alert(2)</script> <b>bold</b> '
    "![x](http://127.0.0.1:9/b.png) [link](http://127.0.0.1:9/c) $x^2$ :red[red] :material/home: :smile: %{x} \ud83d"
)


def test_a_transcript_full_of_markup_stays_text_everywhere(page, dashboard, tmp_path):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    messages = [user(f"{MARKUP} The server listens on port 8080.")]
    for number in range(4):
        messages += [call(f"c{number}", MARKUP, text=MARKUP), result(f"c{number}", f"{MARKUP} {number}\n" * 3)]
    messages += [reply(f"{MARKUP} 0"), user(f"The server listens on port 9090. {MARKUP}"), reply(MARKUP)]
    (path := tmp_path / "<b>:red[name]$x$.json").write_text(json.dumps(messages))
    visit(page, dashboard.url())
    press(page, "Add sessions")
    press(page, "Path", "tab")
    enter(page, "A file, zip, folder or store on this machine", str(path))
    (session,) = ctxlab.load(path)
    shown = MARKUP[:-2]

    def check():
        assert page.locator("[data-testid=stMain] :is(img, b, script, .katex, a[href*=':9/'])").count() == 0

    for name, params in [("", {"q": "onerror"}), ("live", {}), ("prune", {"s": "mask:keep=0"}), ("session", {})]:
        visit(page, dashboard.url(name, session=session.id, **params))
        expect(page.get_by_text(shown if name else shown[:40]).first).to_be_visible()
        check()
    click_turn(page, 2)
    page.locator(".js-plotly-plot").hover()
    expect(page.locator(".hovertext")).to_contain_text('<img src="http://127.0.0.1:9/a.png"')

    visit(
        page,
        dashboard.url(
            "compare", session=session.id, s=["window:budget=50", "mask:exclude=<b>x</b>"], show="What was lost"
        ),
    )
    expect(page.get_by_role("table", name="What was lost")).to_contain_text("<img src=")
    check()
    press(page, "Save or export")
    page.goto(download(page, "HTML report", tmp_path).as_uri())
    expect(page.locator("h2", has_text="<img src=")).to_be_visible()
    expect(page.locator(".legendtext", has_text="mask:exclude=<b>x</b>").first).to_be_visible()
    assert page.locator("img, b").count() == 0
    assert [url for url in requested if ":9/" in url] == []
