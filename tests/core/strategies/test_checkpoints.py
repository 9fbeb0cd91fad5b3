"""What `distill` and `compact` leave of old rounds, and when they edit a model that binds its thinking."""

import json
import re

import pytest

import ctxlab
from benchmarks.distill_fit import feature_means
from ctxlab.core.strategies.distill.forest import WEIGHTS
from tests.support.cases import case
from tests.support.chats import agent_run, bulk, call, reply, result, user
from tests.support.provider_rules import anthropic_refusals, openai_refusals

BOUND, UNBOUND = "claude-opus-5-5", "claude-opus-4-6"
PASSES = "\n".join(f"PASS src/suite_{number}.test.ts" for number in range(150))


def prompt(number, rounds, lines=60):
    """A typed message, its tool loop and a final reply, all with signed thinking."""

    def thinking(round_):
        return {"type": "thinking", "thinking": f"Plan {number}.{round_}. " * 60, "signature": f"s{number}.{round_}"}

    messages = [user(f"Task {number}: keep the old names.")]
    for round_ in range(rounds):
        id = f"c{number}-{round_}"
        use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": f"./report {id}"}}
        output = {"type": "tool_result", "tool_use_id": id, "content": bulk(100 * number + round_, lines)}
        messages += [{"role": "assistant", "content": [thinking(round_), use]}, user([output])]
    return [*messages, {"role": "assistant", "content": [thinking("end"), {"type": "text", "text": f"Did {number}."}]}]


def prompts(*rounds):
    return [message for number, each in enumerate(rounds) for message in prompt(number, each)]


def requests(messages, pruner):
    return [(pruner(messages[:end]).messages, each) for end, each in enumerate(messages) if each["role"] == "assistant"]


def signatures(messages):
    return re.findall(r"'signature': '([^']+)'", str(messages))


def test_bound_thinking_is_stripped_once_and_what_comes_later_stays():
    messages = prompts(45, 2, 2, 2)
    sent = requests(messages, ctxlab.Pruner("distill", model=BOUND))
    edits = [n for n in range(1, len(sent)) if sent[n][0][: len(sent[n - 1][0])] != sent[n - 1][0]]
    assert [sent[n][0][-1] for n in edits] == [user("Task 1: keep the old names.")]
    assert signatures(sent[-1][0]) == ["s1.0", "s1.1", "s1.end", "s2.0", "s2.1", "s2.end", "s3.0", "s3.1"]
    assert sent[-1][0] == ctxlab.Pruner("distill", model=BOUND)(messages[:-1]).messages


@pytest.mark.parametrize("spec", ["distill", "mask:keep=3", "window:budget=9000"])
def test_all_thinking_that_is_sent_follows_the_messages_that_it_was_signed_for(spec):
    signed_for = {}
    for request, answer in requests(prompts(30, 3, 25, 2, 2), ctxlab.Pruner(spec, model=BOUND)):
        for position, message in enumerate(request):
            assert all(signed_for[signature] == request[:position] for signature in signatures(message))
        signed_for[signatures(answer)[0]] = request


def test_a_recorded_session_loses_all_its_thinking_after_the_first_edit(tmp_path):
    (tmp_path / "log.json").write_text(json.dumps({"model": BOUND, "messages": prompts(45, 2, 2)}))
    pruned = ctxlab.Pruner("distill", model=BOUND)(ctxlab.load(tmp_path / "log.json")[0])
    assert pruned.audit.edits
    assert "Plan" not in str([message.parts for message in pruned.messages.messages])


@pytest.mark.parametrize("rounds", [(20, 3), (12, 1), (8, 8, 2)])
def test_a_session_that_ends_soon_after_a_new_prompt_is_at_most_two_percent_dearer(rounds):
    assert ctxlab.replay(prompts(*rounds), "distill", model=BOUND).summary.relative_cost <= 1.02


@pytest.mark.parametrize(("model", "waits"), [("gpt-6.2", True), ("gpt-5.6", False)])
def test_openai_models_that_bind_reasoning_are_edited_only_at_a_typed_message(model, waits):
    items = [user("Fix the build.")]
    for n in range(60):
        items += [
            {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "x" * 900},
            {"type": "function_call", "id": f"fc_{n}", "call_id": f"c{n}", "name": "shell", "arguments": "{}"},
            {"type": "function_call_output", "call_id": f"c{n}", "output": bulk(n)},
        ]
    pruner = ctxlab.Pruner("distill", model=model)
    assert (pruner(items).messages == items) is waits
    later = pruner([*items, reply("Done."), user("Now the docs.")]).messages
    assert not {"rs_0", "fc_0"} & {item.get("id") for item in later}


def test_a_running_loop_keeps_its_first_thinking_and_its_newest():
    messages = prompts(60)[:-1]
    kept = signatures(ctxlab.Pruner("distill", model=UNBOUND)(messages).messages)
    assert (kept[0], kept[-1]) == ("s0.0", "s0.59")
    assert "s0.1" not in kept
    assert len(signatures(ctxlab.Pruner("distill:thinking=false", model=UNBOUND)(messages).messages)) == 60


@pytest.mark.parametrize("spec", ["distill", "compact:target=0.4", "compact:target=0.01", "truncate:max_tokens=200"])
@pytest.mark.parametrize(
    "failure", ["FAIL src/cart.test.ts", "--- FAIL: TestCart (0.02s)", "FAILED tests/test_cart.py::test_sum - KeyError"]
)
def test_what_is_left_of_a_failed_run_never_reads_as_a_pass(spec, failure):
    messages = agent_run(60, tool="lint")
    messages[6:8] = call("c2", "Bash", command="npm test | cat"), result("c2", f"{PASSES}\n{failure}\n{PASSES}")
    left = str(ctxlab.Pruner(spec)(messages).messages)
    assert left.count("PASS") < 300
    assert failure in left


@pytest.mark.parametrize("path", ["docs/plans/billing.md", "TODO.md", "specs/cart.txt"])
def test_a_plan_outlasts_other_output_of_its_age(path):
    steps = "\n".join(f"export const step{number} = rename(old{number}, target{number});" for number in range(30))
    messages = agent_run(70)
    messages[2:4] = call("c0", "Read", file_path=path), result("c0", f"Write this:\n```ts\n{steps}\n```")
    left = ctxlab.Pruner("distill")(messages).messages
    assert "lines cut" in left[5]["content"]
    assert steps in left[3]["content"]


def test_a_failed_run_in_a_log_keeps_its_failure():
    session = case("failed-run.json.zst")
    pruned = ctxlab.Pruner("distill", model="claude-sonnet-4-5")(session)
    left = {message.id: str(message.results) for message in pruned.messages.messages}
    failed = [message.id for message in session.messages if "FAIL" in str(message.results)]
    assert all("FAIL" in left[id] for id in failed)
    assert any("lines cut" in left[id] for id in failed)


@pytest.mark.parametrize("spec", ["distill", "distill:budget=20000", "compact:target=0.3"])
def test_no_note_stands_inside_an_argument(spec):
    session = case("note-in-arguments.json.zst")
    pruned = ctxlab.Pruner(spec, model="claude-sonnet-4-5")(session).messages
    recorded = {made.id: json.loads(made.arguments) for message in session.messages for made in message.calls}
    sent = {made.id: json.loads(made.arguments) for message in pruned.messages for made in message.calls}
    assert all(arguments.items() <= recorded[id].items() for id, arguments in sent.items())
    assert sent != recorded or spec == "distill"


@pytest.mark.parametrize("model", [BOUND, UNBOUND])
@pytest.mark.parametrize("target", [0.5, 0.3, 0.15])
def test_compact_lands_on_its_target_and_keeps_the_dialogue_and_the_work_in_hand(model, target):
    messages = prompts(12, 12, 12)[:-1]
    pruned = ctxlab.compact(messages, target, model=model)
    assert target - 0.03 < 1 - pruned.audit.reduction <= target
    assert anthropic_refusals(pruned.messages) == []
    assert all(text in str(pruned.messages) for text in ("Task 0: keep", "Task 1: keep", "Did 0.", "Did 1."))
    assert [message["content"][-1] for message in pruned.messages[-6:]] == [m["content"][-1] for m in messages[-6:]]
    assert model == UNBOUND or not signatures(pruned.messages)


def test_compact_cuts_one_huge_output_no_further_than_it_must():
    messages = agent_run(6, lines=3)
    messages[3] = result("c0", bulk(0, 2000))
    assert 0.77 < 1 - ctxlab.compact(messages, 0.8).audit.reduction <= 0.8


def test_below_the_floor_old_rounds_are_lines_whose_text_can_be_looked_up():
    messages = agent_run(30)
    pruned = ctxlab.compact(messages, 100)
    assert openai_refusals(pruned.messages) == []
    assert f"The floor is {pruned.audit.tokens_after:,} " in pruned.audit.notes[0]
    handle = re.search(r"- read src/file_7.py -> ran \(handle (\w+)\)", pruned.messages[3]["content"])[1]
    assert ctxlab.Pruner().lookup(handle, messages) == bulk(7)


def test_an_agent_that_writes_its_calls_as_text_is_no_chat_and_keeps_each_outcome():
    messages = [user("Fix the bug.")]
    for n in range(30):
        thought = f"THOUGHT: step {n}. " + "The cause may lie elsewhere. " * 40
        output = f"<returncode>{int(n == 4)}</returncode>\n<output>\n{'sed: no such file' * (n == 4)}</output>"
        messages += [reply(f"{thought}\n```bash\nsed -i s/a/b/ f{n}.py\n```"), user(output)]
    pruned = ctxlab.compact(messages, 0.5)
    assert 0.45 < pruned.audit.reduction < 0.55
    assert "sed -i s/a/b/ f4.py -> FAILED: sed: no such file" in pruned.messages[2]["content"]
    assert "sed -i s/a/b/ f5.py -> no output" in pruned.messages[2]["content"]


def test_compact_leaves_a_conversation_alone_that_is_small_enough():
    assert ctxlab.compact(agent_run(5), 100_000).messages == agent_run(5)


@pytest.mark.parametrize("target", [0, -1, float("nan"), "half"])
def test_a_target_that_is_no_size_is_refused(target):
    with pytest.raises(ctxlab.CtxlabError, match="target"):
        ctxlab.compact(agent_run(5), target)


def test_the_weights_were_fitted_on_todays_features():
    fitted = json.loads(WEIGHTS.read_bytes())
    for kind, means in feature_means().items():
        assert means == pytest.approx(fitted[kind]["feature_means"], abs=0.002), "run python -m benchmarks.distill_fit"
