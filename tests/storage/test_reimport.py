from msgspec.structs import replace

from ctxlab.storage.importing import Importer
from tests.support.cases import CASES, case, typed
from tests.support.transcripts import EXAMPLES, claude_line, jsonl, read_one, values_in


def test_a_prompt_that_was_missed_is_found_in_the_stored_records(store):
    session = case("queued-prompt.jsonl")
    missed = session.messages[3]
    slots = [missed.raw[0] if slot == missed.id else slot for slot in session.raw]
    store.save(replace(session, messages=(*session.messages[:3], session.messages[4]), raw=slots, source="gone.jsonl"))
    store.set_tags(session.id, ["mine"])
    store.put_doc("plan", "a", {"pins": ["u5"]}, session.id)
    imported = Importer(store).again()
    assert (imported.counts, imported.problems) == ({"updated": 1}, [])
    assert store.load(session.id).messages == session.messages
    assert (list(store.info(session.id).tags), store.get_doc("plan", "a", session.id)) == (["mine"], {"pins": ["u5"]})
    assert Importer(store).again().counts == {"unchanged": 1}


def test_a_trace_is_read_from_its_file_or_named(store, tmp_path):
    (path := tmp_path / "trace.json").write_bytes(EXAMPLES["langfuse"])
    (id,) = Importer(store).paths([path]).ids
    whole = store.load(id)
    store.save(replace(whole, messages=whole.messages[:1]), overwrite=True)
    Importer(store).again([id])
    path.unlink()
    assert "the file is gone" in Importer(store).again().report.skipped[0].reason
    assert store.load(id) == whole


def test_a_log_is_still_one_session_when_a_queued_prompt_gets_its_own_line(store):
    lines = values_in((CASES / "queued-prompt-absorbed.jsonl").read_bytes())
    delivery = claude_line(
        "q", "u3", "attachment", attachment={"type": "queued_command", "prompt": lines[2]["content"]}
    )
    for some in (lines[:4], lines[:5], [*lines[:5], delivery, lines[5]]):
        saved = store.save(read_one(jsonl(*some)))
    assert (store.count(), len(typed(store.load(saved.id).messages))) == (1, 2)
