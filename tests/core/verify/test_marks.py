import pytest

from ctxlab.core.model import Message, Text
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.verify.marks import Marker
from ctxlab.core.verify.sampling import Probe
from tests.support.chats import call, reply, result, user

HISTORY = [user("Fix it."), call("a", "Read", file_path="/app/cart.py"), result("a", "def total_due(cart): ...")]
NOTE = "[Old output: 9 lines cut, handle 0123456789ab]"


def marks(recorded, answer):
    session = as_session([*HISTORY, recorded])
    whole, pruned = list(session.messages[:3]), list(as_session([*HISTORY[:2], result("a", NOTE)]).messages)
    probe = Probe(session, 2, session.messages[3], (), whole, pruned, whole[1].calls)
    return Marker(probe)(as_session([user("Go."), answer]).messages[1])


@pytest.mark.parametrize(
    ("recorded", "answer", "expected"),
    [
        (call("b", "Edit", file_path="/app/cart.py"), call("c", "Edit", file_path="cart.py"), (True, True)),
        (call("b", "Edit", file_path="/app/cart.py"), call("c", "Edit", file_path="art.py"), (True, False)),
        (call("b", "Bash", command="pytest tests -q"), call("c", "Bash", command="pytest tests"), (True, True)),
        (call("b", "Bash", command="pytest tests -q"), call("c", "Bash", command="git status"), (True, False)),
        (
            call("b", "Bash", command="ls -la", description="List all the files in this folder"),
            call("c", "Bash", command="ls -la", description="Look around"),
            (True, True),
        ),
        (call("b", "Bash", command="ls"), reply("Done."), (False, False)),
        (reply("The bug is in total_due."), reply("total_due has a bug."), (True, True)),
        (reply("The fee is $1,500 a month."), reply("It is 1500 dollars each month."), (True, True)),
        (reply("The fee is $1,500 a month."), reply("The fee is $1,200 a month."), (True, False)),
        (reply("The bug is in the rounding."), reply("I have no idea."), (True, False)),
        (reply("会議は大阪です。"), reply("会議は大阪になります。"), (True, True)),
        (reply("会議は大阪です。"), reply("わかりません。"), (True, False)),
    ],
)
def test_the_same_tool_and_target(recorded, answer, expected):
    found = marks(recorded, answer)
    assert (found.same_tool, found.same_target) == expected


def test_a_literal_is_made_up_only_if_nothing_held_it():
    found = marks(reply("I will add new_total."), reply("Call cart.total_due, then new_total and grand_total."))
    assert found.made_up == ("grand_total",)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (call("c", "Read", file_path="/app/cart.py", offset=3), True),
        (call("c", "Bash", command="cat /app/cart.py"), True),
        (call("c", "Read", file_path="/cuts/cut-0123456789ab.txt"), True),
        (call("c", "Edit", file_path="/app/cart.py"), False),
        (call("c", "Read", file_path="/app/other.py"), False),
    ],
)
def test_a_read_of_what_was_cut(answer, expected):
    assert marks(reply("Done."), answer).reads_cut is expected


def test_an_agent_without_tool_calls_is_judged_by_its_command():
    def says(command):
        return Message("r", "assistant", (Text(f"Next:\n```bash\n{command}\n```"),), "model")

    whole = [says("ls"), Message("o", "user", (Text("cart.py"),), "tool")]
    mark = Marker(Probe(as_session([user("Go.")]), 2, says("cat cart.py"), (), whole, whole, []))
    assert [mark(says(command)).same_target for command in ("cat cart.py", "git log")] == [True, False]
