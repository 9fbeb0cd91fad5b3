from ctxlab.core import formats
from ctxlab.core.model import Usage
from tests.support.cases import case, outputs, typed
from tests.support.more_transcripts import MORE, event, opencode, qwen
from tests.support.transcripts import ASK, jsonl, read_all, read_one, text, texts, values_in


def test_cline_has_its_model_system_prompt_and_usage():
    session = case("cline-messages.json")
    assert texts(session.messages) == ["Be brief.", "Count the pears.", "412."]
    assert (session.model, session.messages[2].usage) == ("anthropic/claude-opus-4.8", Usage(900, 20))


def test_classic_cline_results_are_tool_output_unless_a_person_answered():
    assert [m.kind for m in case("cline-classic-results.json").messages] == ["user", "tool", "tool", "assistant"]
    for rest, author in (("412 pears", "tool"), ("<answer>Yes</answer>", "person")):
        blocks = [text("[ask for 'x'] Result:"), text(rest)]
        assert read_one([{"role": "user", "content": blocks}]).messages[0].author == author


def test_an_amp_result_is_its_run():
    assert outputs(case("amp-thread.json").messages) == ["412 pears"]


def test_an_opencode_summary_replaces_the_context_and_a_revert_is_undone():
    (export,) = values_in(MORE["opencode"])
    export["messages"] += [
        opencode("m4", "assistant", text("Summary."), summary=True),
        opencode("m5", "user", text("Go on.")),
        opencode("m6", "user", text("Never mind.")),
    ]
    export["info"]["revert"] = {"messageID": "m6"}
    assert texts(read_one(export).history()) == ["Summary.", "Go on."]


def test_a_copilot_subagent_is_a_session_and_a_compaction_leaves_its_summary():
    more = jsonl(
        event("assistant.message", "e6", content="Shelf two.", parentToolCallId="c1"),
        event("session.compaction_complete", "e7", summaryContent="Summary."),
    )
    main, sub = read_all(MORE["copilot"] + more)
    assert (texts(main.history()), texts(sub.messages), sub.parent) == (["Summary."], ["Shelf two."], main.id)


def test_a_qwen_branch_undoes_what_it_leaves():
    branch = qwen(5, "user", "user", {"text": "No, tea."}, parentUuid="1")
    assert texts(read_one(MORE["qwen-code"] + jsonl(branch)).history()) == [ASK, "No, tea."]


def test_cursor_says_that_it_has_no_results():
    report = formats.ReadReport()
    session = read_one(jsonl(*values_in(MORE["cursor"])[:2]), report=report)
    assert typed(session.messages) == [ASK]
    assert "does not record what its tools returned" in report.notes[0].reason
