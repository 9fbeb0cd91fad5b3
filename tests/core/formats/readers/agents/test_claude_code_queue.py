import pytest

from ctxlab.core import formats
from ctxlab.core.pruning.validity import recorded_faults
from tests.support.cases import CASES, case, typed
from tests.support.transcripts import claude_line, claude_reply, claude_user, jsonl, pruned, read_one, text, values_in

LATE = "Leave the north shed alone."
OPENING = [claude_user("u1", None, "Tidy."), claude_reply("a1", "u1", text("On it."))]


def queue(operation, content=None, **fields):
    return {"type": "queue-operation", "operation": operation, **({"content": content} if content else {}), **fields}


def delivery(**fields):
    return claude_line("q", "a1", "attachment", attachment={"type": "queued_command", "prompt": LATE, **fields})


@pytest.mark.parametrize("name", ["queued-prompt.jsonl", "queued-prompt-absorbed.jsonl"])
def test_a_prompt_typed_mid_turn_follows_the_running_result(name):
    session = case(name)
    assert [message.role for message in session.messages] == ["user", "assistant", "tool", "user", "assistant"]
    assert typed(session.messages) == ["Tidy the sheds.", LATE]
    assert not recorded_faults(session)
    assert values_in(formats.write(session)) == values_in((CASES / name).read_bytes())
    edited = formats.write(pruned(session, m3="Skip one."))
    assert typed(read_one(edited).messages) == ["Tidy the sheds.", "Skip one."]
    assert b"north" not in edited + formats.write(pruned(session, drop=[3]))


@pytest.mark.parametrize(
    ("lines", "times"),
    [
        ([queue("enqueue", LATE), queue("remove")], 1),
        ([queue("enqueue", LATE), queue("remove"), claude_reply("a2", "a1", text("More.")), delivery()], 1),
        ([queue("enqueue", LATE), queue("dequeue"), claude_user("u2", "a1", LATE)], 1),
        ([queue("enqueue", LATE), queue("remove"), queue("enqueue", LATE), queue("remove"), delivery()], 2),
        ([queue("enqueue", LATE), queue("popAll", LATE)], 0),
        ([queue("enqueue", LATE), queue("remove", LATE, reason="cancelled")], 0),
        ([queue("enqueue", LATE)], 0),
        ([delivery(commandMode="task-notification")], 0),
        ([delivery(origin={"kind": "peer"})], 0),
    ],
)
def test_it_counts_once_for_each_time_that_a_person_sent_it(lines, times):
    assert typed(read_one(jsonl(*OPENING, *lines)).messages).count(LATE) == times


def test_a_task_notification_is_not_typed_even_with_words_after_its_tag():
    notice = claude_user("u2", "a1", "<task-notification>Done.</task-notification>\nRead the output file.")
    assert typed(read_one(jsonl(*OPENING, notice)).messages) == ["Tidy."]
