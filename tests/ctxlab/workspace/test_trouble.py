import json
import shutil
from contextlib import closing

import pytest

from ctxlab.core import trouble
from ctxlab.core.providers.chat import read_messages
from ctxlab.workspace import Workspace
from ctxlab.workspace.checks import Check
from tests.support.agent import FAILED, read, reply, shell, typed
from tests.support.shared import ROOT
from tests.support.workspace import eventually, finished, idle

pytestmark = pytest.mark.usefixtures("crude_models")

CALM = [*typed("Count the jars."), *read(), *reply("Forty.")]
LOOP = [*typed("Build it."), *shell("make", FAILED) * 3]
WORSE = [*typed("Build it all."), *shell("make", FAILED) * 3, *read(), *read()]


def save(workspace, *sessions):
    return [workspace.store.save(read_messages(messages)).id for messages in sessions]


def counts(workspace, order="worst"):
    return [info.trouble for info in workspace.store.sessions(order=order)]


def catch_up(workspace):
    workspace.trouble.catch_up()
    idle(workspace)


def test_an_import_counts_trouble_and_says_so(workspace):
    files = [(f"{number}.json", json.dumps(log).encode()) for number, log in enumerate((LOOP, WORSE, CALM))]
    imported = finished(workspace.import_job(lambda progress: workspace.importer.uploads(files)))
    assert imported.trouble == "Trouble in 2 sessions: 2 loops and 1 repeated read."
    assert counts(workspace, "trouble") == [{"loop": 1, "reread": 1}, {"loop": 1}, {}]


def test_worst_first_adds_trouble_to_the_other_findings(workspace):
    loop, worse, calm = save(workspace, LOOP, WORSE, CALM)
    catch_up(workspace)
    (unchecked,) = save(workspace, typed("Hello."))
    assert [info.id for info in workspace.store.sessions(order="worst")] == [worse, loop, calm, unchecked]
    workspace.store.set_findings(loop, 1, onsets=1, conflicts=1)
    assert [info.id for info in workspace.store.sessions(order="worst")] == [loop, worse, calm, unchecked]
    workspace.store.clear_findings()
    assert counts(workspace)[0] == {"loop": 1, "reread": 1}


def test_a_session_that_grows_or_comes_back_from_the_trash_is_counted_again(workspace):
    (id,) = save(workspace, LOOP[:-2])
    catch_up(workspace)
    assert save(workspace, LOOP) == [id]
    assert workspace.trouble.check(workspace.store.info(id)) == Check("not run")
    for _ in range(2):
        catch_up(workspace)
        assert workspace.trouble.check(workspace.store.info(id)) == Check("done", 1, "1 loop")
        workspace.restore(workspace.store.trash.put_sessions([id]))


def test_a_failed_count_is_not_clean_and_stops_no_other(workspace, monkeypatch):
    real, tried = trouble.find_trouble, []

    def faulty(session):
        tried.append(session.id)
        return real(session) if session.id == loop else 1 / 0

    loop, calm = save(workspace, LOOP, CALM)
    monkeypatch.setattr(trouble, "find_trouble", faulty)
    catch_up(workspace)
    catch_up(workspace)
    assert tried == [calm, loop]
    assert [workspace.trouble.check(workspace.store.info(id))[:2] for id in tried] == [("failed", None), ("done", 1)]


def test_a_version_1_store_gains_its_trouble(tmp_path):
    path = shutil.copy(ROOT / "tests" / "storage" / "fixtures" / "schema-1-trouble.db", tmp_path)
    with closing(Workspace(path)) as workspace:
        assert counts(workspace) == [None]
        workspace.resume()
        idle(workspace)
        assert counts(workspace) == [{"loop": 1, "reread": 1}]


def test_an_alert_is_raised_once_and_taken_back_if_it_proves_false(workspace, tmp_path):
    def grow(messages, expected):
        with (folder / "log.jsonl").open("a") as file:
            file.write("".join(json.dumps(message) + "\n" for message in messages))
        total.extend(messages)
        eventually(
            lambda: [(i.messages, i.trouble is None) for i in workspace.store.sessions()] == [(len(total), False)]
        )
        eventually(lambda: [alert.kind for alert in workspace.live.alerts] == expected)
        return workspace.live.alerts[-1]

    total, folder = [], tmp_path / "logs"
    folder.mkdir()
    workspace.live.watch(folder)
    first = grow(LOOP, ["loop"])
    assert (first.position, first.text) == (1, "Turn 1: The same Bash call failed in the same way 3 times, in a row.")
    stopped = [*shell("make", FAILED), *typed("Now tset."), *typed("[Request interrupted by user]")]
    assert grow(stopped, ["interruption", "loop"]) == first
    assert grow(typed("Now test."), ["loop"]) == first
