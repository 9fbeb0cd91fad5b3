import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.billing.attribution import price_finished_tasks
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.drift.tasks import task_starts, tasks_of
from ctxlab.core.model import Compaction
from ctxlab.core.providers.chat import read_messages
from ctxlab.core.text.tokens import message_tokens
from tests.support.agent import TWO_TASKS, reply, typed, work


def starts(messages):
    return task_starts(read_messages(messages).messages)


def test_work_on_other_files_is_a_new_task():
    assert starts(TWO_TASKS) == [14]


def test_more_work_on_the_same_files_is_not():
    assert starts([*TWO_TASKS[:14], *work("Show the currency beside each of the totals.", "invoice")]) == []
    assert starts([*TWO_TASKS[:14], *typed("commit and push"), *reply("Pushed as 4f2a9c1.")]) == []
    assert starts([*typed("Hi"), *reply("Hello! What can I do?"), *TWO_TASKS[:14]]) == []


def test_finished_tasks_are_carried_until_a_compaction_drops_them():
    session = read_messages(TWO_TASKS)
    first, second = price_finished_tasks(tasks_of(session.messages, [14]), session, Pricing())
    assert (first.carried_tokens, second.carried_tokens) == (0, 7 * sum(map(message_tokens, session.messages[:14])))
    assert second.carried_usd > first.carried_usd == 0
    assert (
        price_finished_tasks([second], replace(session, compactions=(Compaction(14),)), Pricing())[0].carried_tokens
        == 0
    )


@pytest.mark.model
def test_the_report_counts_from_the_list_that_was_given():
    report = ctxlab.drift(TWO_TASKS, system="Be brief.")
    assert (report.task_starts, [(task.start, task.end) for task in report.tasks]) == ([14], [(0, 14), (14, 28)])
    assert report.tasks[1].carried_usd > 0
