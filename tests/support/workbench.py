"""A workbench with a plan's choices applied."""

from ctxlab.core.billing.prices import Pricing
from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.pruning.strategy import Services


def bench(session, plan):
    workbench = Workbench(session, plan, Pricing(), Services())
    workbench.apply(plan.choices)
    return workbench
