import json
import threading
from contextlib import closing

import pytest

from ctxlab.core.backends.llm.sdk import OllamaLLM
from ctxlab.core.errors import FormatError
from ctxlab.sample_sessions import SAMPLES
from ctxlab.workspace import Workspace
from ctxlab.workspace.analyses import Analyses
from ctxlab.workspace.settings import Settings
from tests.support.chats import reply, user
from tests.support.workspace import CHAT, CLASH, eventually, idle


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def append(path, *messages):
    with path.open("a") as log:
        log.write("".join(json.dumps(message) + "\n" for message in messages))


def checked(workspace, sessions=1):
    eventually(lambda: len(workspace.live.watched) == sessions and workspace.jobs.in_lane("live"))
    idle(workspace)
    return workspace.live.alerts


def test_a_message_is_added_to_a_copy(workspace):
    id = workspace.live.paste(CHAT, chunks=False)
    copy = workspace.live.add_message(id, "user", "One.")
    assert workspace.live.add_message(copy, "assistant", "Two.") == copy
    assert [len(workspace.session(each).messages) for each in (id, copy)] == [4, 6]


def test_a_shortened_text_is_checked_as_it_is(workspace):
    workspace.live.paste(CHAT, chunks=False)
    shorter = workspace.live.paste("\n".join(CHAT.splitlines()[:2]), chunks=False)
    assert len(workspace.session(shorter).messages) == 2


def test_every_pasted_conversation_is_kept_and_half_a_text_is_refused(workspace):
    text = "\n".join(json.dumps({"messages": messages}) for messages in (CLASH[:2], CLASH))
    ids = workspace.live.pasted_with(workspace.live.paste(text, chunks=False))
    assert [len(workspace.session(id).messages) for id in ids] == [2, 4]
    with pytest.raises(FormatError, match="Nothing was checked"):
        workspace.live.paste(f'{text}\n{{"messages": [\n{text}', chunks=False)


@pytest.mark.parametrize(
    ("text", "chunks"),
    [
        ("One.\r\nTwo.\n", ["One.", "Two."]),
        ("One,\nwrapped.\n \n\nTwo.", ["One,\nwrapped.", "Two."]),
        ("[1] One.\n[2] Two.", ["[1] One.", "[2] Two."]),
        ("[Source: x] One.\n\n{y} Two.", ["[Source: x] One.", "{y} Two."]),
        ('["One.",\n "Two."]', ["One.", "Two."]),
        ('{"text": "One."}\n{"text": "Two."}', ["One.", "Two."]),
    ],
)
def test_chunks_as_people_paste_them(workspace, text, chunks):
    assert [message.text for message in workspace.session(workspace.live.paste(text, chunks=True)).messages] == chunks


@pytest.mark.model
def test_a_watched_conflict_is_alerted_once_and_stays_across_a_restart(workspace, folder):
    (folder / "chat.json").write_bytes(SAMPLES[2].path.read_bytes())
    workspace.live.watch(folder, remember=True)
    alerts = checked(workspace)
    assert any("22,000" in alert.text for alert in alerts)
    workspace.store.alerts.mark_read(alerts[0].key)
    with closing(Workspace(workspace.store.path)) as restarted:
        restarted.live.resume()
        assert checked(restarted) == [*alerts[1:], alerts[0]._replace(read=True)]
        assert restarted.store.alerts.count(unread=True) == len(alerts) - 1


@pytest.mark.model
def test_a_log_that_grows_during_a_check_raises_nothing_twice(workspace, folder, monkeypatch):
    def growing(self, session, progress):
        if len(session.messages) == 6:
            append(folder / "chat.jsonl", user("More?"), reply("More."))
            eventually(lambda: workspace.store.info(session.id).messages == 8)
        return conflicts_of(self, session, progress)

    conflicts_of = Analyses.conflicts_of
    monkeypatch.setattr(Analyses, "conflicts_of", growing)
    append(folder / "chat.jsonl", *CLASH)
    workspace.live.watch(folder)
    (alert,) = checked(workspace)
    append(folder / "chat.jsonl", user("And?"), reply("Well."))
    eventually(lambda: (info := workspace.store.info(alert.session_id)).messages == 8 and info.checked)
    assert checked(workspace) == [alert]


@pytest.mark.model
def test_a_provider_that_fails_is_alerted_and_asked_again(workspace, folder, monkeypatch):
    def send(self, prompt):
        if not recovered.is_set():
            raise self._failure("it is down")
        return '[{"id": 0, "conflict": true, "summary": "The port changed."}]'

    recovered = threading.Event()
    monkeypatch.setattr(OllamaLLM, "_send", send)
    monkeypatch.setattr(workspace.live, "_wait", 0.05)
    workspace.save_settings(Settings(llm="ollama:small", llm_judges=True))
    append(folder / "chat.jsonl", *CLASH)
    workspace.live.watch(folder)
    (failure,) = eventually(lambda: [alert for alert in workspace.live.alerts if alert.kind == "not checked"])
    assert "it is down" in failure.text
    assert workspace.live.unfinished() == ["incomplete"]
    recovered.set()
    eventually(lambda: [alert.kind for alert in workspace.live.alerts] == ["conflict"])
    assert workspace.live.unfinished() == []


@pytest.mark.usefixtures("crude_models")
def test_a_deleted_session_stays_deleted_as_its_log_grows_and_across_a_restart(workspace, folder):
    append(folder / "old.jsonl", *CLASH)
    workspace.live.watch(folder, remember=True)
    checked(workspace)
    workspace.store.trash.erase(workspace.store.trash.put_sessions(workspace.live.watched))
    append(folder / "old.jsonl", user("More?"))
    workspace.close()
    append(folder / "new.jsonl", user("Another."))
    append(folder / "old.jsonl", reply("More."))  # so that it is read first
    with closing(Workspace(workspace.store.path)) as restarted:
        restarted.resume()
        assert checked(restarted) == []
        assert [info.title for info in restarted.store.sessions()] == ["Another."]


@pytest.mark.usefixtures("crude_models")
def test_a_folder_that_is_missing_at_the_start_is_waited_for(workspace, folder, monkeypatch):
    monkeypatch.setattr("ctxlab.storage.watch.RESCAN_SECONDS", 0.05)
    workspace.live.watch(folder, remember=True)
    workspace.close()
    folder.rmdir()
    with closing(Workspace(workspace.store.path)) as restarted:
        restarted.resume()
        eventually(lambda: "is gone" in str(restarted.live.problems))
        folder.mkdir()
        append(folder / "chat.jsonl", user("Back."))
        eventually(lambda: restarted.live.watched and not restarted.live.problems)
        assert list(restarted.store.docs("watched")) == [str(folder)]
