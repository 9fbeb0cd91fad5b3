import pytest
from msgspec.structs import replace

from ctxlab.core.pruning.inputs import as_session
from ctxlab.dashboard.compare.report import report
from ctxlab.sample_sessions import SAMPLES
from tests.support.chats import agent_run
from tests.support.llm_server import llm_server
from tests.support.pages import Page

pytestmark = pytest.mark.usefixtures("crude_models")

SAMPLE = next(sample for sample in SAMPLES if sample.path.name == "long-chat.json")
SPECS = ["none", "window:budget=1500"]


@pytest.fixture
def chat(library):
    return library.importer.paths([SAMPLE.path]).ids[0]


def test_a_chat_opens_on_its_own_strategies_and_measures(library, chat):
    page = Page(library, "compare", session=chat)
    assert [row[0].partition(":")[0] for row in page.table("Comparison")] == ["none", "memory", "relevance", "window"]
    assert "Current facts kept" in page.app.get("plotly_chart")[0].proto.spec


def test_a_typed_question_is_checked_kept_and_removed(library, chat):
    def add(needs):
        page.fill("text_input", "Question", "What did I say first?").fill("text_input", "Text that it needs", needs)
        return page.press("Add the question")

    page = Page(library, "compare", session=chat, s=SPECS, show="Questions")
    assert "No session here holds" in add("Words that nobody said.").text
    add(library.session(chat).messages[1].text[:60])
    page = Page(library, "compare", session=chat, s=SPECS, show="Questions")
    assert page.table("Questions") == [["What did I say first?", "Answerable", "Lost"]]
    page.fill("multiselect", "Questions to remove", [0]).run().press("Remove")
    assert library.saved.questions(chat) == []


def test_verify_puts_a_files_questions_to_the_model(library, chat, monkeypatch):
    def answer(shown):
        asked = max(questions, key=lambda one: shown.rfind(one.question[:30]))
        return asked.answer if all(need[:25] in shown for need in asked.needs) else "I have no idea."

    page = Page(library, "compare", session=chat, s=SPECS, show="Questions")
    page.app.file_uploader[0].upload("questions.json", SAMPLE.path.read_bytes())
    rows, questions = page.run().table("Questions"), library.saved.questions(chat)
    assert len(rows) == len(questions) == 15
    with llm_server(answer) as server:
        server.reads_all = True
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        library.change_settings(lambda old: replace(old, llm="openai:m"))
        text = Page(library, "compare", session=chat, s=SPECS, show="Verify").press("Send them").text
    assert "On 15 questions, m answers rightly" in text and "does worse with window" in text


def test_the_tuners_table_has_its_choice_says_what_it_covers_and_outlasts_a_reload(library):
    ids = [library.store.save(replace(as_session(agent_run(3 + n)), id=f"run{n}")).id for n in range(6)]
    page = Page(library, "compare", session=ids, s=SPECS, show="Tune")
    page.fill("number_input", "Most tokens in a turn", 1500).press("Run the tuner")
    reloaded = Page(library, "compare", **page.app.query_params)
    assert reloaded.app.code[0].value in [row[0] for row in reloaded.table("Frontier")]
    assert "on 4 sessions, with 2 more held out" in reloaded.text


def test_the_report_has_the_medians(library):
    runs = [replace(as_session(agent_run(rounds)), id=str(rounds)) for rounds in (2, 3)]
    assert b"Medians over the sessions" in report(library.replays.runner().compare(runs, SPECS))
