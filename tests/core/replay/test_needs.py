import json

import pytest
from msgspec.structs import replace

import ctxlab
from ctxlab.core.model import Compaction
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.replay.needs import Needs
from tests.support.chats import agent_run, bulk, call, reply, result, user

LINE = "return round(total * rate, 2)"


def needs_of(output, answer, **more):
    session = as_session([user("Go."), call("a"), result("a", output), answer], **more)
    return [(need.kind, need.text) for need in Needs(session).by_turn[-1]]


@pytest.mark.parametrize(
    "shown",
    [
        f"    12→    {LINE}",
        f"12\t{LINE}",
        f"src/tax.py:12:  {LINE}",
        f"+    {LINE}",
        json.dumps({"output": f"x\n{LINE}\n"}),
    ],
)
def test_a_quoted_line_is_a_need_whatever_its_gutter(shown):
    assert needs_of(shown, call("b", old=f"def tax():\n    {LINE}")) == [("line", LINE)]


def test_literals_are_names_paths_and_numbers_that_the_history_held_and_not_words():
    found = needs_of(
        "/home/app/src/tax.py defines vat_rate for order 4417 today",
        reply("Today src/tax.py sets self.vat_rate, for 4417 and new_name."),
    )
    assert found == [("literal", "src/tax.py"), ("literal", "vat_rate"), ("literal", "4417")]


@pytest.mark.parametrize("path", ["/srv/app/tax_rates.py", "./app/billing/tax_rates.py"])
def test_a_path_on_a_line_of_its_own_is_one_need(path):
    assert len(needs_of(f"Found:\n{path}", reply(f"It is here:\n{path}"))) == 1


def test_a_line_number_or_a_name_in_the_tool_definitions_is_no_need():
    tools = [{"name": "read", "description": "Try max_lines."}]
    assert needs_of("  417→ max_lines", reply("See 417, max_lines."), tools=tools) == []


def late_need():
    messages = agent_run(6)
    messages[3] = result("c0", f"{bulk(0)}\nvendor code ACME_7731")
    return [*messages[:-1], reply("I used ACME_7731.")]


def test_a_miss_names_its_turn_need_message_and_edit_and_a_pin_prevents_it():
    replay = ctxlab.replay(late_need(), "mask:keep=2")
    (miss,) = replay.misses
    assert (miss.turn, miss.kind, miss.need, miss.index, miss.by) == (7, "literal", "ACME_7731", 3, "mask")
    assert "older than the newest 2" in miss.reason
    assert (replay.summary.literal_recall, replay.summary.line_recall) == (0, None)
    (suggestion,) = replay.pin_suggestions()
    assert ctxlab.replay(late_need(), "mask:keep=2", pins=[suggestion.index]).summary.literal_recall == 1


def test_indices_count_in_the_list_given():
    replay = ctxlab.replay(late_need()[1:], "mask:keep=2", system="Be brief.")
    assert (replay.misses[0].index, replay.turns[0].index) == (2, 1)


def test_what_the_recording_compacted_away_is_neither_sent_nor_needed():
    session = replace(as_session(late_need()), compactions=(Compaction(10, (0, 1)),))
    replay = ctxlab.replay(session, "mask:keep=2")
    assert replay.summary.literal_needs == 0
    assert replay.turns[4].cache_break == "compaction"
    assert replay.turns[4].tokens == replay.turns[0].tokens


def test_a_lost_instruction_is_counted_apart():
    messages = [
        user("Never touch production."),
        reply(bulk(1)),
        user("Go on."),
        reply(bulk(2)),
        user("Finish."),
        reply("Done."),
    ]
    replay = ctxlab.replay(messages, "window:budget=420")
    assert [(turn.instructions_kept, turn.instructions) for turn in replay.turns] == [(1, 1), (2, 2), (2, 3)]
    assert [(miss.kind, miss.need) for miss in replay.misses] == [("instruction", "Never touch production.")]
    assert replay.summary.instructions_kept == 5 / 6
