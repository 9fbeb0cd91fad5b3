"""What pruning would save, for the cost report."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ctxlab.core.billing.advice import Saving, agent_name, steps_for
from ctxlab.core.billing.report import CostReport
from ctxlab.core.progress import Progress, no_progress
from ctxlab.core.replay.comparison import Comparison, gather
from ctxlab.core.replay.verdict import verdict
from ctxlab.core.text.wording import count, percent

SPECS = ("distill", "mask:keep=10,step=10")
MOST_SESSIONS = 30  # only the costliest are replayed: each takes about a second, and spending is seldom even


def pruning_savings(
    report: CostReport,
    compare: Callable[[str, Progress], Comparison],
    shares: Mapping[str, float],
    progress: Progress = no_progress,
) -> list[Saving]:
    """Return, for each agent that can be pruned, the spec that a comparison would choose or why it chooses none.

    Args:
        report: The report whose sessions are tried.
        compare: Compares `SPECS` on the session with this id.
        shares: By session id, the share of its spend that the report covers. A session without one is not tried.
        progress: Is told of each session.
    """
    prunable = [
        one
        for one in report.by_session
        if one.turns and one.name in shares and steps_for("prune", report.agents[one.name])
    ]
    tried: dict[str, Comparison] = {}
    for done, spend in enumerate(costliest := prunable[:MOST_SESSIONS]):

        def tick(*_: object, done: int = done) -> None:
            progress("Trying pruning", done, len(costliest))

        tried[spend.name] = compare(spend.name, tick)
    savings = []
    for agent in dict.fromkeys(report.agents[one.name] for one in prunable):
        own = [one for one in prunable if report.agents[one.name] == agent]
        ids = [one.name for one in own if one.name in tried]
        if not ids:
            untried = f"Pruning was not tried in {agent_name(agent)}: none of its sessions is among the costliest."
            savings.append(Saving("prune", 0.0, "Prune", untried))
            continue
        outcomes = [outcome for id in ids for outcome in tried[id].outcomes]
        specs = list(dict.fromkeys(outcome.summary.strategy for outcome in outcomes))
        judged = verdict(gather(specs, outcomes, [failure for id in ids for failure in tried[id].failures]))
        scope = f"{count(len(ids), 'session')} in {agent_name(agent)}"
        if len(ids) < len(own):
            share = percent(sum(one.usd for one in own[: len(ids)]) / (sum(one.usd for one in own) or 1.0))
            scope = f"the {len(ids)} costliest of {len(own):,} sessions in {agent_name(agent)} ({share} of their spend)"
        if judged.evidence is None or judged.best is None:
            why = judged.headline.partition(": ")[2] or judged.headline
            savings.append(Saving("prune", 0.0, "Prune", f"{' and '.join(SPECS)} were tried on {scope}: {why}"))
            continue
        evidence = f"Tried on {scope}, {judged.best} {judged.evidence}.".replace("the whole bill", "their bill")
        if judged.evidence.doubt:
            evidence += f" The evidence is thin: {judged.evidence.doubt}."
        best = [outcome for outcome in outcomes if outcome.summary.strategy == judged.best]
        usd = sum(shares[one.session_id] * one.summary.net_saving_usd for one in best)
        how = steps_for("prune", agent).format(spec=judged.best)
        action = f"Prune with {judged.best} in {agent_name(agent)}"
        savings.append(Saving("prune", usd, action, evidence, judged.best, agent, how))
    return savings
