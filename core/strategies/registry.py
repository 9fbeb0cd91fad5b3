"""The strategies that a spec can name: ours, and those that other packages offer through an entry point."""

from __future__ import annotations

import logging
from functools import cache
from importlib.metadata import entry_points

from ctxlab.core.errors import SpecError
from ctxlab.core.pruning.strategy import Strategy
from ctxlab.core.strategies.apoptosis import Apoptosis
from ctxlab.core.strategies.compact import Compact
from ctxlab.core.strategies.dedupe import Dedupe
from ctxlab.core.strategies.distill import Distill
from ctxlab.core.strategies.mask import Mask
from ctxlab.core.strategies.memory import Memory
from ctxlab.core.strategies.none import NoPruning
from ctxlab.core.strategies.relevance import Relevance
from ctxlab.core.strategies.summarize import Summarize
from ctxlab.core.strategies.supersede import Supersede
from ctxlab.core.strategies.truncate import Truncate
from ctxlab.core.strategies.window import Window

ENTRY_POINT = "ctxlab.strategies"

BUILT_IN: dict[str, type[Strategy]] = {
    strategy.name: strategy
    for strategy in (
        NoPruning,
        Distill,
        Memory,
        Compact,
        Mask,
        Window,
        Apoptosis,
        Dedupe,
        Truncate,
        Relevance,
        Supersede,
        Summarize,
    )
}


@cache
def strategies() -> dict[str, type[Strategy]]:
    """Every strategy by name. A broken plug-in is logged and left out, so that it cannot take the others down."""
    found = dict(BUILT_IN)
    for entry in entry_points(group=ENTRY_POINT):
        try:
            strategy = entry.load()
            if not issubclass(strategy, Strategy) or strategy.name != entry.name or entry.name in found:
                raise TypeError(f"it must be a Strategy whose name is {entry.name!r}, and that name must be free")
        except Exception as error:
            logging.getLogger("ctxlab").warning("The strategy plug-in %s was not loaded: %s", entry.value, error)
        else:
            found[entry.name] = strategy
    return found


def strategy_named(name: str) -> type[Strategy]:
    found = BUILT_IN.get(name) or strategies().get(name)
    if found is None:
        raise SpecError(f"There is no strategy {name!r}. Choose from: {', '.join(strategies())}.")
    return found
