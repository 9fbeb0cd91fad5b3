from contextlib import closing

import pytest

from ctxlab.core.conflicts import ConflictReport, ConflictSettings
from ctxlab.core.drift import DriftReport, DriftSettings
from ctxlab.sample_sessions import SAMPLES
from ctxlab.workspace import Workspace
from ctxlab.workspace.settings import Settings
from tests.support.workspace import CHAT, finished, idle

pytestmark = pytest.mark.model


def test_a_dismissal_survives_a_new_analysis_and_is_respected_by_supersede(workspace):
    session = workspace.session(workspace.live.paste(CHAT, chunks=False))
    (conflict,) = finished(workspace.analyses.conflict_job(session)).conflicts
    assert workspace.store.info(session.id).conflicts == 1
    signature = workspace.analyses.stored(session, "conflicts", ConflictReport).signature
    assert "8080" not in str(workspace.replays.prune(session, "supersede")[0].to_openai())

    workspace.analyses.rule(session.id, conflict.key, "dismissed")
    workspace.save_settings(Settings(conflicts=ConflictSettings(threshold=0.45)))
    idle(workspace)
    assert workspace.analyses.stored(session, "conflicts", ConflictReport).signature != signature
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
    (id,) = workspace.importer.samples(SAMPLES[1:2]).ids
    assert "no-model" in finished(workspace.analyses.analyse_all([id]))[0]
    workspace.costs.books.update()
    info = workspace.store.info(id)
    assert (info.onsets, info.conflicts, info.cost_usd > 0) == (None, None, True)
