import threading

from ctxlab.workspace.jobs import Jobs
from tests.support.workspace import finished


def test_a_job_runs_once_reports_progress_and_can_be_cancelled():
    jobs, started, cancelled, stopped = Jobs(), threading.Event(), threading.Event(), threading.Event()

    def work(progress):
        try:
            while True:
                progress("Working", 1, 2)
                started.set()
                assert cancelled.wait(10)
        finally:
            stopped.set()

    job = jobs.submit("key", "Job", "replay", work)
    assert started.wait(10)
    assert (jobs.submit("key", "Job", "replay", work), job.step, job.done) == (job, "Working", 1)
    job.cancel()
    cancelled.set()
    assert stopped.wait(10)
    assert (job.finished, job.result, job.cancelled) == (True, None, True)
    jobs.forget(job)
    assert finished(jobs.submit("key", "Job", "replay", lambda progress: 7)) == 7
