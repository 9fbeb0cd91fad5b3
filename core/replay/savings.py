"""What pruning would save, for the cost report."""

from __future__ import annotations

from collections.abc import Callable

from ctxlab.core.billing.report import CostReport, Saving
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.verdict import verdict
from ctxlab.core.text.wording import percent

SPECS = ("distill", "mask:keep=10,step=10")
MOST_SESSIONS = 30  # the costliest; a replay takes about a second, and spending is seldom spread evenly


def pruning_savings(
    report: CostReport, load: Callable[[str], Session], runner: Runner, progress: Progress = no_progress
) -> list[Saving]:
    """The spec that a comparison of these sessions would choose, or else why it chooses none."""
    costliest = report.by_session[:MOST_SESSIONS]
    judged = verdict(runner.compare([load(spend.name) for spend in costliest], SPECS, progress, detail=False))
    if judged.evidence is None:
        return [Saving("prune", 0.0, "Prune", f"{' and '.join(SPECS)} were tried. {judged.headline}")]
    evidence = f"It {judged.evidence}."
    if len(costliest) < len(report.by_session):
        share = percent(sum(spend.usd for spend in costliest) / report.total.usd)
        evidence = f"On the {len(costliest)} costliest sessions alone, {share} of the spend, it {judged.evidence}."
    if judged.evidence.doubt:
        evidence += f" The evidence is thin: {judged.evidence.doubt}."
    return [Saving("prune", judged.evidence.net_saving_usd, f"Prune with {judged.best}", evidence, judged.best)]
