import json
from contextlib import closing

from ctxlab.core.billing.prices import Price, Pricing
from ctxlab.core.editor.hand_plan import Choice, HandPlan
from ctxlab.sample_sessions import SAMPLES
from ctxlab.workspace import Workspace
from ctxlab.workspace.settings import Settings
from tests.support.shared import ROOT
from tests.support.workspace import finished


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
