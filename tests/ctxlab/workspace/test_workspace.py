import threading

from ctxlab.workspace import Workspace
from ctxlab.workspace.jobs import WORKERS


def test_closing_cancels_its_jobs_and_leaves_no_thread(tmp_path):
    before = set(threading.enumerate())
    workspace, started = Workspace(tmp_path / "store.db"), threading.Semaphore(0)

    def endless(progress):
        started.release()
        while True:
            progress("Working", 0, 0)
            progress.__self__.wait(10)  # until its own job is cancelled

    # Each lane gets one job more than it has threads, so that some are still waiting.
    jobs = [
        workspace.jobs.submit((lane, number), "Job", lane, endless)
        for lane, threads in WORKERS.items()
        for number in range(threads + 1)
    ]
    for _ in range(sum(WORKERS.values())):
        assert started.acquire(timeout=10)
    workspace.close()
    jobs.append(workspace.jobs.submit("late", "Job", "replay", endless))
    assert set(threading.enumerate()) <= before
    assert all(job.cancelled for job in jobs)
