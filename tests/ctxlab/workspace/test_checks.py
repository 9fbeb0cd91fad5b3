"""The account of a session's checks. The models are stood in for, since what they find is not the subject."""

import threading
from contextlib import closing

import pytest
from msgspec.structs import replace

from ctxlab.core.billing.prices import Price, Pricing
from ctxlab.core.conflicts import finder
from ctxlab.core.drift import analysis
from ctxlab.core.errors import ModelUnavailableError, SpecError
from ctxlab.sample_sessions import SAMPLES
from ctxlab.workspace import Workspace
from ctxlab.workspace.analyses import Analyses
from ctxlab.workspace.checks import KINDS
from ctxlab.workspace.settings import model_name
from tests.support.calls import DECAY_FIXTURES
from tests.support.shared import ROOT
from tests.support.workspace import finished, idle

pytestmark = pytest.mark.usefixtures("crude_models")


@pytest.fixture
def id(workspace):
    return workspace.importer.samples(SAMPLES[:1]).ids[0]


@pytest.fixture
def runs(monkeypatch):
    """The checks that were really run."""
    kinds, attempt = [], Analyses._attempt
    monkeypatch.setattr(Analyses, "_attempt", lambda self, *given: kinds.append(given[1]) or attempt(self, *given))
    return kinds


def account(workspace, id):
    return [workspace.analyses.check(workspace.store.info(id), kind) for kind in KINDS]


def states(workspace, id):
    return [check.state for check in account(workspace, id)]


def test_a_check_goes_from_not_run_through_running_to_failed_and_then_done(workspace, id, monkeypatch):
    def absent(self, session, progress):
        assert go.wait(30)
        raise ModelUnavailableError("No model.")

    go = threading.Event()
    assert states(workspace, id) == ["not run", "not run"]
    with monkeypatch.context() as patch:
        patch.setattr(Analyses, "drift_of", absent)
        job = workspace.analyses.analyse_all([id])
        assert states(workspace, id) == ["running", "running"]
        go.set()
        assert finished(job) == ["No model."]
        opened = workspace.analyses.drift_job(workspace.session(id))
        assert opened.wait(30) and opened.error == "No model."
    with closing(Workspace(workspace.store.path)) as restarted:
        assert account(restarted, id)[0] == ("failed", None, "No model.")
    finished(workspace.analyses.analyse_all(workspace.store.unchecked()))
    assert states(workspace, id) == ["done", "done"]
    assert finished(workspace.analyses.drift_job(workspace.session(id))).points


def test_the_library_and_the_session_agree_after_an_anchor_comes_and_goes(workspace, id):
    def onsets():
        idle(workspace)
        in_library = workspace.store.info(id).onsets
        assert in_library == len(finished(workspace.analyses.drift_job(session)).onsets)
        return in_library

    session = workspace.session(id)
    workspace.analyses.drift_job(session)
    before = onsets()
    workspace.analyses.set_anchor(id, "all", " ".join(message.text for message in session.messages))
    assert onsets() < before
    removed = workspace.analyses.set_anchor(id, "all", None)
    assert onsets() == before
    workspace.restore(removed)
    assert onsets() < before


def test_only_what_a_setting_affects_is_redone_and_unasked(workspace, id, runs):
    (never_asked,) = workspace.importer.samples(SAMPLES[2:3]).ids
    finished(workspace.analyses.analyse_all([id]))
    before = account(workspace, id)
    runs.clear()
    workspace.change_settings(lambda old: replace(old, pricing=Pricing(prices={"mine": Price(1, 1, 1)})))
    workspace.change_settings(lambda old: replace(old, llm="ollama:small"))
    assert account(workspace, id) == before
    workspace.change_settings(lambda old: replace(old, drift=replace(old.drift, min_replies=90)))
    assert account(workspace, id)[1] == before[1]
    idle(workspace)
    assert (runs, account(workspace, id)) == (["drift"], [("done", 0, ""), before[1]])
    assert states(workspace, never_asked) == ["not run", "not run"]


@pytest.mark.parametrize(("rules", "kind"), [(analysis, "drift"), (finder, "conflicts")])
def test_what_an_earlier_release_found_is_redone_at_the_start(workspace, id, runs, monkeypatch, rules, kind):
    with monkeypatch.context() as patch:
        patch.setattr(rules, "RULES", 2)
        workspace.resume()
        finished(workspace.analyses.analyse_all([id]))
        idle(workspace)
    runs.clear()
    with closing(Workspace(workspace.store.path)) as upgraded:
        upgraded.resume()
        idle(upgraded)
        assert (runs, states(upgraded, id)) == ([kind], ["done", "done"])


def test_a_change_of_settings_keeps_what_another_process_saved(workspace):
    with closing(Workspace(workspace.store.path)) as other:
        other.change_settings(lambda old: replace(old, llm="ollama:small"))
    workspace.change_settings(lambda old: replace(old, drift=replace(old.drift, min_replies=5)))
    assert (workspace.settings.llm, workspace.settings.drift.min_replies) == ("ollama:small", 5)


def test_a_decay_file_that_lacks_replies_is_not_called_clean(workspace):
    (id,) = workspace.importer.paths([DECAY_FIXTURES / "second-session.decay"]).ids
    finished(workspace.analyses.analyse_all([id]))
    state, found, reason = account(workspace, id)[0]
    assert state == "incomplete" and found != 0
    assert "lacks the replies to 2 calls" in reason


def test_a_model_folder_must_be_there(tmp_path):
    assert [model_name(name) for name in (" org/model ", "small", "", str(tmp_path))] == [
        "org/model",
        "small",
        None,
        str(tmp_path),
    ]
    for name in (str(tmp_path / "absent"), "./absent", "~/absent", "a/b/c"):
        with pytest.raises(SpecError, match="no model folder"):
            model_name(name)


def test_costs_from_an_earlier_release_are_redone_at_the_start(workspace, monkeypatch):
    (id,) = workspace.importer.paths([ROOT / "tests/fixtures/bill/one-hour-cache-verdict.jsonl.gz"]).ids
    workspace.costs.books.update()
    right = workspace.store.info(id)
    with monkeypatch.context() as patch:
        patch.setattr("ctxlab.workspace.costs.METHOD", 0)
        workspace.resume()
        idle(workspace)
    workspace.store.set_findings(id, right.revision, cost_usd=99.0)
    with closing(Workspace(workspace.store.path)) as upgraded:
        upgraded.resume()
        idle(upgraded)
        assert upgraded.store.info(id).cost_usd == pytest.approx(right.cost_usd)
