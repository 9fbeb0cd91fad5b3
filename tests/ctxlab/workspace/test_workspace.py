import json
import threading
import time
from contextlib import closing

import pytest

from ctxlab.core.billing.prices import Price, Pricing
from ctxlab.core.conflicts import ConflictReport, ConflictSettings
from ctxlab.core.drift import DriftReport, DriftSettings
from ctxlab.core.errors import SpecError
from ctxlab.core.pruning.hand import Choice, HandPlan
from ctxlab.sample_sessions import SAMPLES
from ctxlab.workspace import Workspace
from ctxlab.workspace.jobs import Jobs
from ctxlab.workspace.settings import Settings
from tests.support.shared import ROOT

CHAT = (
    "User: The inventory API listens on port 8080.\nAssistant: Understood.\nUser: The inventory API listens on port "
    "9090.\nAssistant: Fine."
)


@pytest.fixture
def workspace(tmp_path):
    with closing(Workspace(tmp_path / "store.db")) as workspace:
        yield workspace


def finished(job):
    assert job.wait(180)
    assert job.error is None
    return job.result


def test_a_dismissal_survives_a_new_analysis_and_is_respected_by_supersede(workspace):
    session = workspace.session(workspace.live.paste(CHAT, chunks=False))
    (conflict,) = finished(workspace.analyses.conflict_job(session)).conflicts
    assert workspace.store.info(session.id).conflicts == 1
    assert "8080" not in str(workspace.replays.prune(session, "supersede")[0].to_openai())

    workspace.analyses.rule(session.id, conflict.key, "dismissed")
    workspace.save_settings(Settings(conflicts=ConflictSettings(threshold=0.45)))
    assert workspace.analyses.stored(session, "conflicts", ConflictReport) is None
    assert workspace.store.info(session.id).conflicts is None
    finished(workspace.analyses.conflict_job(session))
    assert workspace.store.info(session.id).conflicts == 0
    assert workspace.replays.prune(session, "supersede")[0] is session


def test_an_analysis_is_stored_and_redone_when_an_anchor_is_added(workspace):
    session = workspace.session(workspace.importer.samples(SAMPLES[:1]).ids[0])
    report = finished(workspace.analyses.drift_job(session))
    assert report.onsets
    with closing(Workspace(workspace.store.path)) as reopened:
        assert reopened.analyses.stored(session, "drift", DriftReport) == report
    workspace.analyses.set_anchor(session.id, "kitchen", "Baking sourdough bread, cooking soup, and growing tomatoes.")
    assert any(point.anchor == "kitchen" for point in finished(workspace.analyses.drift_job(session)).points)


def test_a_check_that_failed_is_not_a_zero_in_the_library(workspace, tmp_path):
    (empty := tmp_path / "no-model").mkdir()
    workspace.save_settings(
        Settings(DriftSettings(embedding_model=str(empty)), ConflictSettings(embedding_model=str(empty)))
    )
    (id,) = workspace.importer.samples(SAMPLES[:1]).ids
    assert "no-model" in finished(workspace.analyses.analyse_all([id]))[0]
    info = workspace.store.info(id)
    assert (info.onsets, info.conflicts, info.cost_usd > 0) == (None, None, True)


def test_settings_plans_and_comparisons_reopen(workspace):
    (id,) = workspace.importer.samples(SAMPLES[1:2]).ids
    settings = Settings(pricing=Pricing("mine", {"mine": Price(1, 0.1, 1.25)}), llm="ollama:small")
    plan = HandPlan("mask", {"a": Choice("edit", texts=("half \ud83d",))})
    workspace.save_settings(settings)
    comparison = finished(workspace.replays.comparison([id], ["none", "mask"]))
    workspace.saved.save_plan(id, "mine", plan)
    workspace.saved.save_comparison("first", comparison)
    with closing(Workspace(workspace.store.path)) as reopened:
        assert (reopened.settings, reopened.saved.plans(id)) == (settings, {"mine": plan})
        reopened.store.delete(id)
        assert reopened.saved.comparison("first") == comparison


def test_what_the_first_release_stored_still_opens(workspace):
    (id,) = workspace.importer.samples(SAMPLES[1:2]).ids
    for doc in json.loads((ROOT / "tests" / "fixtures" / "documents.json").read_text()):
        workspace.store.put_doc(doc["kind"], doc["name"], doc["value"], id if doc["of_session"] else None)
    with closing(Workspace(workspace.store.path)) as reopened:
        assert (reopened.settings.llm, reopened.settings.drift.threshold) == ("ollama:small", 0.4)
        assert reopened.settings.pricing.prices == {"mine": Price(1, 0.1, 1.25, 5)}
        plan = reopened.saved.plans(id)["Half"]
        assert (plan, plan.pins, plan.choices["b"].texts) == (reopened.saved.draft(id), {"a"}, ("Shorter.",))
        assert reopened.saved.comparison_names() == ["First"]
        assert reopened.saved.comparison("First").of("mask:keep=2")[0].misses[0].need == "ACME_7731"
        assert reopened.analyses.ruled(id, "dismissed") == {"key"}
        assert reopened.analyses.anchors(reopened.session(id)) == {"billing": "Invoices."}


def test_a_link_cannot_choose_where_summaries_go(workspace):
    with pytest.raises(SpecError, match="Leave out llm="):
        workspace.replays.checked("summarize:llm=openai:gpt-4o")
    with pytest.raises(SpecError, match="Choose one in Settings"):
        workspace.replays.checked("summarize")


def test_a_message_is_added_to_a_copy(workspace):
    id = workspace.live.paste(CHAT, chunks=False)
    copy = workspace.live.add_message(id, "user", "One.")
    assert workspace.live.add_message(copy, "assistant", "Two.") == copy
    assert [len(workspace.session(each).messages) for each in (id, copy)] == [4, 6]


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


def test_a_job_runs_once_reports_progress_and_can_be_cancelled():
    jobs, started, stopped = Jobs(), threading.Event(), threading.Event()

    def work(progress):
        try:
            while True:
                progress("Working", 1, 2)
                started.set()
                time.sleep(0.01)
        finally:
            stopped.set()

    job = jobs.submit("key", "Job", "replay", work)
    assert started.wait(10)
    assert (jobs.submit("key", "Job", "replay", work), job.step, job.done) == (job, "Working", 1)
    job.cancel()
    assert stopped.wait(10)
    assert (job.finished, job.result, job.cancelled) == (True, None, True)
    jobs.forget(job)
    assert finished(jobs.submit("key", "Job", "replay", lambda progress: 7)) == 7
