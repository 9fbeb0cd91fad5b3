import pytest
from msgspec.structs import replace

from ctxlab.core import formats
from ctxlab.core.model import Thinking
from tests.support.transcripts import EXAMPLES, pruned, read_one


def as_released(session):
    """Without the size of sealed thinking, which the first release did not read."""
    messages = [
        replace(m, parts=tuple(replace(p, sealed=0) if type(p) is Thinking else p for p in m.parts))
        for m in session.messages
    ]
    return replace(session, messages=tuple(messages))


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_session_read_today_stays_as_it_is(name):
    session = replace(read_one(EXAMPLES[name]), id="x~2", title="Mine")
    assert formats.reread(session) == session


@pytest.mark.parametrize("name", ["claude-code", "codex", "anthropic", "openai-responses"])
def test_an_old_reading_is_brought_up_to_date_and_makes_no_duplicate(name, store):
    session = read_one(EXAMPLES[name])
    assert formats.reread(as_released(session)) == session != as_released(session)
    store.save(as_released(session))
    assert store.save(session) == (session.id, "updated")


def test_an_edited_session_is_left_alone():
    edited = pruned(read_one(EXAMPLES["codex"]), m2="[cut]")
    assert formats.reread(edited) is edited
