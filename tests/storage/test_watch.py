import json
import shutil

import pytest

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.detector import ContextDecayDetector
from ctxlab.sample_sessions import SAMPLES
from ctxlab.storage import watch, watch_files
from ctxlab.storage.watch import Watcher
from tests.support.calls import DECAY_FIXTURES, ask
from tests.support.provider_server import ProviderServer
from tests.support.workspace import eventually

LOG = next(sample.path for sample in SAMPLES if sample.path.name == "coding-agent.jsonl")
LINES = LOG.read_bytes().splitlines(keepends=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def changes():
    return []


@pytest.fixture
def watcher(store, folder, changes, monkeypatch):
    monkeypatch.setattr(watch, "RESCAN_SECONDS", 600)  # so that it is events that are tested
    running = Watcher(store, changes.append)
    running.add(folder)
    yield running
    running.stop()


def sizes(store):
    return sorted(info.messages for info in store.sessions())


def messages_in(lines):
    return len(next(formats.read_bytes(b"".join(lines), "log.jsonl")).messages)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_growing_log_is_parsed_once_and_a_half_line_is_waited_for(store, folder, watcher, changes, monkeypatch):
    parsed, parse = [], watch_files.parse_line
    monkeypatch.setattr(watch_files, "parse_line", lambda line, *rest: parsed.append(line) or parse(line, *rest))
    (folder / "project").mkdir()
    path = folder / "project" / "log.jsonl"
    append(path, b"".join(LINES[:10]) + LINES[10][:50])
    eventually(lambda: sizes(store) == [messages_in(LINES[:10])])
    assert watcher.problems == []
    append(path, LINES[10][50:] + b"".join(LINES[11:]).rstrip())
    eventually(lambda: sizes(store) == [messages_in(LINES)])
    watcher.stop()

    assert len(parsed) == len(LINES) - 1  # the last has no newline yet
    assert store.load(changes[-1]).messages == next(formats.read(path)).messages
    assert len(set(changes)) == 1


@pytest.mark.parametrize("how", ["replaced", "rewritten", "truncated", "deleted"])
def test_a_log_that_starts_again_keeps_the_old_session_and_gives_the_new(store, folder, watcher, how):
    path = folder / "log.jsonl"
    path.write_bytes(b"".join(LINES[:20]))
    eventually(lambda: sizes(store) == [messages_in(LINES[:20])])
    other = [json.dumps({"role": role, "content": role * 9000}).encode() + b"\n" for role in ("user", "assistant")]
    if how == "replaced":
        (folder / "new.tmp").write_bytes(b"".join(other))
        (folder / "new.tmp").replace(path)
    elif how == "rewritten":
        with path.open("r+b") as file:
            file.write(b"".join(other))
    else:
        path.unlink() if how == "deleted" else path.write_bytes(b"")
        append(path, b"".join(other))
    eventually(lambda: sizes(store) == [2, messages_in(LINES[:20])])


@pytest.mark.model
def test_a_running_apps_journal_is_one_session(store, folder, watcher):
    with ProviderServer() as server:
        detector, history = ContextDecayDetector(server.anthropic(), folder / "app.decay"), []
        for turn in range(1, 5):
            ask(detector, history, f"Question {turn}")
            eventually(lambda turn=turn: sizes(store) == [2 * turn])
        detector.flush()
    watcher.stop()
    assert [info.format for info in store.sessions()] == ["journal"]


def test_a_bare_decay_file_gains_a_point_at_each_change(store, folder, watcher, changes):
    path = folder / "context.decay"
    state = json.loads((DECAY_FIXTURES / "first-session.decay").read_text())

    def change(**fields):
        seen = len(changes)
        state.update(fields)
        path.write_text(json.dumps(state, indent=2))  # in place, as contextdecay does
        eventually(lambda: len(changes) > seen)
        return store.load(changes[-1])

    start = len(change().messages)
    change(total_turns=5, last_response_text="Five.")
    change(checkpoint_text="Five.")
    change(session_count=2)
    change(total_turns=6, last_response_text="Six.")
    watcher.stop()
    state.update(total_turns=7)  # the same words again, while nobody watches
    path.write_text(json.dumps(state))
    again = Watcher(store, changes.append)
    changes.clear()
    again.add(folder)
    eventually(lambda: changes)
    session = change(total_turns=8, last_response_text="Eight.")
    again.stop()

    added = session.messages[start:]
    assert [message.text for message in added] == ["Five.", "Six.", "Six.", "Eight."]
    assert all(message.time for message in added)
    assert session.meta["restarts"] == [added[1].id]
    assert store.save(next(formats.read(path))) == (session.id, "unchanged")
    assert store.load(session.id) == session


def test_problems_name_the_file_and_go_when_it_is_mended(store, folder, watcher):
    (folder / "bad.decay").write_text('{"original_text": ')
    (folder / "log.jsonl").write_bytes(b"".join([*LINES[:3], b"{not json\n", *LINES[3:9]]))
    eventually(lambda: len(watcher.problems) == 2 and sizes(store))
    assert {(problem.file, problem.line) for problem in watcher.problems} == {
        (str(folder / "bad.decay"), None),
        (str(folder / "log.jsonl"), 4),
    }
    shutil.copy(DECAY_FIXTURES / "first-session.decay", folder / "bad.decay")
    (folder / "log.jsonl").unlink()
    eventually(lambda: not watcher.problems and len(sizes(store)) == 2)


def test_a_folder_that_is_deleted_and_made_again_is_followed(store, folder, monkeypatch):
    monkeypatch.setattr(watch, "RESCAN_SECONDS", 0.05)
    watcher = Watcher(store, lambda session_id: 1 / 0)  # a failing callback stops nothing either
    watcher.add(folder)
    folder.rmdir()
    eventually(lambda: "gone" in str(watcher.problems))
    folder.mkdir()
    for count, name in enumerate(("a.decay", "b.decay"), 1):
        shutil.copy(DECAY_FIXTURES / "first-session.decay", folder / name)
        eventually(lambda count=count: store.count() == count and not watcher.problems)
    watcher.stop()


def test_a_removed_folder_is_left_alone(store, folder, watcher, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    watcher.add(other)
    watcher.add(other)
    watcher.remove(folder)
    shutil.copy(LOG, folder)
    shutil.copy(DECAY_FIXTURES / "first-session.decay", other)
    eventually(store.count)
    watcher.stop()
    assert (watcher.folders, [info.format for info in store.sessions()]) == ([other], ["decay"])


def test_only_a_folder_can_be_watched(watcher, tmp_path):
    with pytest.raises(FormatError, match="missing: There is no such folder"):
        watcher.add(tmp_path / "missing")
    with pytest.raises(FormatError, match="This is a file"):
        watcher.add(LOG)


def test_a_new_log_that_holds_only_metadata_is_waited_for(store, folder, watcher):
    (folder / "new.jsonl").write_text('{"type": "some-setting", "mode": "default"}\n')
    (folder / "other.jsonl").write_bytes(b"".join(LINES))
    eventually(store.count)
    assert watcher.problems == []
