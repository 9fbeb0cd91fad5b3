"""A chat with one contradiction, and waiting for a workspace's jobs."""

import time

from ctxlab.workspace.jobs import WORKERS
from tests.support.chats import reply, user

CHAT = (
    "User: The inventory API listens on port 8080.\nAssistant: Understood.\nUser: The inventory API listens on port "
    "9090.\nAssistant: Fine."
)
CLASH = [user("The inventory API listens on port 8080."), reply("Understood.")]
CLASH += [user("The inventory API listens on port 9090."), reply("Fine.")]


def finished(job):
    assert job.wait(180)
    assert job.error is None
    return job.result


def idle(workspace):
    """Wait for all its jobs, and for those that they start."""
    while waiting := [job for job in workspace.jobs.in_lane(*WORKERS) if not job.finished]:
        assert waiting[0].wait(180)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not get there"
        time.sleep(0.01)
    return result
