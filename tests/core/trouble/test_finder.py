import subprocess
import sys

import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.model import Compaction, Usage
from ctxlab.core.providers.chat import read_messages
from tests.support.agent import FAILED, FILE, act, edit, read, reply, shell, typed


def found(*steps):
    return [(one.kind, one.index) for one in ctxlab.trouble([*typed("Fix the build."), *(m for s in steps for m in s)])]


TEST = shell("make test", FAILED)
LOOK = shell("git status", "clean")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([TEST] * 3, [("loop", 1)]),
        ([TEST] * 2, []),
        ([act("book", given, "Error: full") for given in ({"a": 1, "b": 2}, {"b": 2, "a": 1})] * 2, [("loop", 1)]),
        ([LOOK] * 3, [("loop", 1)]),
        ([LOOK, shell("ls", "a")] * 3, [("loop", 1)]),
        ([TEST, edit("a"), TEST, edit("b"), TEST], [("loop", 1)]),
        ([shell("make", f"Exit code 1\nFAIL in 0.{n}s") for n in range(3)], [("loop", 1)]),
        ([LOOK, edit("a"), LOOK, edit("b"), LOOK], []),
        ([step for n in range(3) for step in (shell("make", f"Exit code 1\n{n} failed"), edit(str(n)))], []),
        ([shell("sleep 30; cat log", "none")] * 4, []),
        ([act("get_job", {}, "pending")] * 4, []),
        ([LOOK, typed("Again."), LOOK, typed("Again."), LOOK], []),
        ([shell(f"make {n}", FAILED) for n in range(3)], [("failed_streak", 1)]),
        ([act("book", {"n": n}, "Error: no seat") for n in range(3)], [("failed_streak", 1)]),
        ([shell(str(n), '{"output": "no", "metadata": {"exit_code": 1}}') for n in range(3)], [("failed_streak", 1)]),
        ([shell(str(n), "Wall time: 1 seconds\nProcess exited with code 2") for n in range(3)], [("failed_streak", 1)]),
        ([shell("a", FAILED), shell("b", FAILED), LOOK, shell("c", FAILED)], []),
        ([shell(f"grep {n} a.py", "Exit code 1") for n in range(3)], []),
        ([shell(f"cat {n}.log", "started\nError: disk full") for n in range(3)], []),
        ([read(), LOOK, read()], [("reread", 5)]),
        ([read(), shell("sed -n 1,30p jars.py", "\n".join(FILE.split("\n")[:30]))], [("reread", 3)]),
        ([read(), shell("sed -n 1,3p jars.py", "\n".join(FILE.split("\n")[:3]))], []),
        ([shell("sed -n 1,2p jars.py", "a = 1\nb = 2")] * 2, []),
        ([read("a = 1")] * 2, [("reread", 3)]),
        ([read(), typed("Implement the following plan: x"), read()], []),
        ([read(), edit("a"), read()], []),
        ([read(), shell("nl jars.py", "1\t" + FILE.replace("\n", "\n2\t"))], []),
        ([read(), shell("sed -i s/a/b/ jars.py", ""), read()], []),
        ([read(), read(FILE + "\nmore")], []),
        ([read("File unchanged since last read."), read("File unchanged since last read.")], []),
        ([LOOK, typed("[Request interrupted by user]")], [("interruption", 3)]),
        ([LOOK, typed("<turn_aborted>Stopped.</turn_aborted>")], [("interruption", 3)]),
        ([LOOK, typed("Now tset."), typed("[Request interrupted by user]"), typed("Now test."), LOOK], []),
        ([typed("Never push."), LOOK, typed("This session is being continued from a previous conversation.")], []),
        ([shell("grep -r user .", "a.md: The user doesn't want to proceed")], []),
        ([act("ExitPlanMode", {}, "The user doesn't want to proceed"), typed("Implement the following plan: x")], []),
    ],
)
def test_what_is_trouble_and_what_is_ordinary_work(steps, expected):
    assert found(*steps) == expected


def test_a_refusal_and_its_notice_are_one_finding_with_what_the_user_said():
    refusal = shell("rm -r old", "The user doesn't want to proceed with this tool use.")
    messages = [*typed("Tidy."), *refusal, *typed("[Request interrupted by user for tool use]"), *typed("Keep old.")]
    (one,) = ctxlab.trouble(messages, system="Be brief.")
    assert (one.kind, one.index, one.turns, one.estimated) == ("interruption", 2, (1,), True)
    assert one.evidence == ("Bash: rm -r old", "The user then said: Keep old.")


def test_choosing_to_talk_a_question_over_is_an_answer():
    said = (
        "The user doesn't want to proceed. To tell you how, the user said:\nThe user wants to clarify these questions."
    )
    assert found(act("AskUserQuestion", {}, said)) == []


@pytest.mark.parametrize(("prompts", "expected"), [((900, 1400), ["reread"]), ((900, 500), [])])
def test_a_prompt_that_shrank_may_no_longer_hold_the_file(prompts, expected):
    session, sizes = read_messages([*typed("Look."), *read(), *read()]), iter(prompts)
    billed = [replace(m, usage=Usage(next(sizes))) if m.is_reply else m for m in session.messages]
    assert [one.kind for one in ctxlab.trouble(replace(session, messages=tuple(billed)))] == expected


def test_the_evidence_is_the_line_that_names_the_fault():
    output = "Exit code 1\njar_test.go:9: error: want 3\nFAIL"
    (one,) = ctxlab.trouble([*typed("Fix it."), *shell("go test", output) * 3])
    assert one.evidence == ("Bash: go test → jar_test.go:9: error: want 3",)


def test_commands_written_as_text():
    step = [*reply("```bash\nmake\n```"), *typed("<returncode>2</returncode>\n<output>no rule</output>")]
    assert found(step, step, step) == [("loop", 1)]


def test_a_loop_costs_the_recorded_bills_of_its_repeats():
    session = read_messages([*typed("Fix it."), *TEST * 3])
    billed = [replace(m, model="gpt-4.1", usage=Usage(1000, 100)) if m.is_reply else m for m in session.messages]
    (loop,) = ctxlab.trouble(replace(session, messages=tuple(billed)))
    assert (loop.turns, loop.tokens, loop.estimated) == ((3, 5), 2200, False)
    assert loop.cost_usd == pytest.approx(2 * (1000 * 2 + 100 * 8) / 1e6)


def test_a_file_read_again_costs_more_the_longer_it_is_carried():
    start = [*typed("Look."), *read(), *read(), *reply("Seen.")]
    (short,), (long,) = ctxlab.trouble(start), ctxlab.trouble([*start, *[*typed("And?"), *reply("So.")] * 5])
    assert 0 < short.cost_usd < long.cost_usd
    assert short.tokens == pytest.approx(len(FILE) / 4, abs=10)


def compacted(summary, undo=False, then=()):
    before = [
        *typed("Never touch the billing tables. The key is in vault_eu7. Count the jars."),
        *read(),
        *reply("Ok."),
    ]
    after = [*shell("ls", "vault_eu7"), *shell("open vault_eu7", "ok"), *read(), *reply("Done.")]
    opener = "This session is being continued from a previous conversation.\n"
    session = read_messages([*before, *typed(opener + summary), *after, *then])
    return ctxlab.trouble(replace(session, compactions=(Compaction(4, undo=undo),)))


def test_what_a_compaction_lost_and_what_was_fetched_again():
    (loss,) = compacted("We are counting jars.")
    assert (loss.kind, loss.index, loss.turns) == ("lost_in_compaction", 4, (5, 9))
    assert loss.evidence == (
        "Instruction: Never touch the billing tables.",
        "Names: vault_eu7",
        "Found again: vault_eu7",
        "Read again: jars.py",
    )
    assert loss.cost_usd > 0


@pytest.mark.parametrize(
    "summary",
    [
        *typed("This session is being continued from a previous conversation. We are counting jars."),
        {"role": "assistant", "content": [{"type": "compaction", "content": "We are counting jars."}]},
    ],
)
def test_a_summary_in_a_bare_list_is_a_compaction(summary):
    (loss,) = ctxlab.trouble([*typed("Never touch the billing tables."), *reply("Ok."), summary, *reply("Done.")])
    assert (loss.index, loss.evidence) == (2, ("Instruction: Never touch the billing tables.",))


def test_an_instruction_that_the_user_had_to_repeat():
    (loss,) = compacted("We are counting jars.", then=typed("I told you to leave the billing tables! Do not touch."))
    assert loss.explanation.endswith("The user had to repeat 1 instruction.")
    assert loss.evidence[0] == "Instruction, typed again later: Never touch the billing tables."


def test_a_reworded_instruction_is_kept_and_an_undone_turn_is_no_loss():
    assert compacted("The billing tables stay untouched. Use vault_eu7.")[0].evidence == ("Read again: jars.py",)
    assert compacted("", undo=True) == []


def test_no_model_library_is_loaded():
    code = f"import ctxlab, sys; print(len(ctxlab.trouble({[*typed('Go.'), *TEST * 3]})), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "False"]
