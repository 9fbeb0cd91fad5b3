"""Text goes to an LLM only while the user agrees, and local work never waits for one."""

import threading
from contextlib import closing

import pytest
from msgspec.structs import replace

from ctxlab.core.errors import CancelledError
from ctxlab.core.pruning.inputs import as_session
from ctxlab.workspace import Workspace
from ctxlab.workspace.checks import is_final
from tests.support.chats import reply, user
from tests.support.llm_server import llm_server, simple_judge
from tests.support.workspace import eventually, finished, idle

pytestmark = pytest.mark.usefixtures("crude_models")


@pytest.fixture
def server(monkeypatch, workspace):
    def agree(old):
        return replace(old, llm="openai:m", llm_judges=True, conflicts=replace(old.conflicts, llm_mode="pipeline"))

    with llm_server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        workspace.change_settings(agree)
        yield server


def stop(workspace):
    workspace.change_settings(lambda old: replace(old, llm=None, llm_judges=False))


def chats(workspace, number):
    def chat(name):
        said = [(user(f"Server {name} has {n} disks."), reply(f"Noted {n} for {name}.")) for n in range(30)]
        return replace(as_session([message for pair in said for message in pair]), id=name)

    return [workspace.store.save(chat(f"chat{n}")).id for n in range(number)]


@pytest.mark.parametrize(
    "hangs_up", [False, True]
)  # after a dropped connection, the SDK itself would send the request again
def test_nothing_is_sent_after_stop(workspace, server, hangs_up):
    def slow(prompt):
        asked.set()
        assert stopped.wait(60)
        if hangs_up:
            raise ConnectionError
        return simple_judge(prompt)

    asked, stopped, server.answer = threading.Event(), threading.Event(), slow
    workspace.analyses.analyse_all(chats(workspace, 3))
    assert asked.wait(60)
    stop(workspace)
    stopped.set()
    idle(workspace)
    for thread in [thread for thread in threading.enumerate() if thread.name == "ctxlab-request"]:
        thread.join(60)
    assert len(server.requests) == 1
    assert workspace.store.unchecked() == []  # the local check took over


def test_a_stop_in_another_process_counts_too(workspace, server):
    with closing(Workspace(workspace.store.path)) as other:
        stop(other)
    with pytest.raises(CancelledError):
        workspace.llm.complete("Private words.")
    assert server.requests == []


def test_a_hanging_provider_holds_up_no_local_check(workspace, server):
    server.faults = ["hang"] * 20
    ids = chats(workspace, 5)
    hanging = [workspace.analyses.conflict_job(workspace.session(id)) for id in ids[:2]]
    eventually(lambda: len(server.requests) == 2)
    assert workspace.analyses.drift_job(workspace.session(ids[0])).wait(20)
    assert workspace.analyses.analyse_all(ids[1:3]).wait(20)
    workspace.live.check(ids[3:])
    eventually(
        lambda: all(workspace.analyses.check(info, "drift").state == "done" for info in workspace.store.infos(ids))
    )
    assert not any(job.finished for job in hanging)
    stop(workspace)
    assert all(job.cancelled for job in hanging)


def test_a_check_that_was_answered_in_prose_is_tried_again(workspace, server):
    (id,) = chats(workspace, 1)
    server.answer = lambda prompt: "I am happy to help with that."
    assert not is_final(finished(workspace.analyses.conflict_job(workspace.session(id))))
    assert workspace.store.unchecked() == [id]
    server.answer = simple_judge
    workspace.analyses.analyse_all([id])
    idle(workspace)
    assert workspace.store.info(id).conflicts
