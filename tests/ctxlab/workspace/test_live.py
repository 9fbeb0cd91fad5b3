import time
from contextlib import closing

import pytest

from ctxlab.sample_sessions import SAMPLES
from ctxlab.workspace import Workspace
from tests.support.workspace import CHAT, finished


def test_a_message_is_added_to_a_copy(workspace):
    id = workspace.live.paste(CHAT, chunks=False)
    copy = workspace.live.add_message(id, "user", "One.")
    assert workspace.live.add_message(copy, "assistant", "Two.") == copy
    assert [len(workspace.session(each).messages) for each in (id, copy)] == [4, 6]


@pytest.mark.model
def test_a_watched_conflict_is_alerted_once_even_across_a_restart(workspace, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "chat.json").write_bytes(SAMPLES[2].path.read_bytes())

    def checked(space):
        deadline = time.monotonic() + 180
        while not space.jobs.in_lane("live") and time.monotonic() < deadline:
            time.sleep(0.05)
        finished(space.jobs.in_lane("live")[0])
        return list(space.live.alerts)

    workspace.live.watch(folder, remember=True)
    assert any("22,000" in alert.text for alert in checked(workspace))
    with closing(Workspace(workspace.store.path)) as restarted:
        restarted.live.resume()
        assert checked(restarted) == []
