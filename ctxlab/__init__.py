"""Context Lab: see where a long LLM session went wrong, and which way of pruning it would have worked.

The names in `__all__`, and the modules `llm`, `embedding`, `langchain`, `integrations` and `plugins`, are the public
surface. Each is imported on first use, so `import ctxlab` loads no model library, Streamlit or provider SDK.
"""

from __future__ import annotations

from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any

from ctxlab.core.model import Message as Message
from ctxlab.core.model import Session as Session

if TYPE_CHECKING:
    from ctxlab.core.billing.prices import Price as Price
    from ctxlab.core.drift import DriftReport as DriftReport
    from ctxlab.core.drift import DriftSettings as DriftSettings
    from ctxlab.core.errors import CtxlabError as CtxlabError
    from ctxlab.core.errors import ModelUnavailableError as ModelUnavailableError
    from ctxlab.core.facts import Fact as Fact
    from ctxlab.core.pruning.audit import Audit as Audit
    from ctxlab.core.replay.results import Replay as Replay
    from ctxlab.core.trouble import Trouble as Trouble
    from ctxlab.delta_prune import ChunkPruneResult as ChunkPruneResult
    from ctxlab.delta_prune import Claim as Claim
    from ctxlab.delta_prune import Conflict as Conflict
    from ctxlab.delta_prune import DeltaPrune as DeltaPrune
    from ctxlab.delta_prune import PruneResult as PruneResult
    from ctxlab.detector import ContextDecayDetector as ContextDecayDetector
    from ctxlab.detector import DecayLevel as DecayLevel
    from ctxlab.detector import DecayReport as DecayReport
    from ctxlab.detector import DecayScore as DecayScore
    from ctxlab.functions import drift as drift
    from ctxlab.functions import facts as facts
    from ctxlab.functions import load as load
    from ctxlab.functions import replay as replay
    from ctxlab.functions import trouble as trouble
    from ctxlab.pruner import Pruned as Pruned
    from ctxlab.pruner import Pruner as Pruner
    from ctxlab.pruner import compact as compact

__version__ = "0.2.0"

_HOMES = {
    "core.drift": ("DriftReport", "DriftSettings"),
    "core.errors": ("CtxlabError", "ModelUnavailableError"),
    "core.pruning.audit": ("Audit",),
    "core.billing.prices": ("Price",),
    "core.replay.results": ("Replay",),
    "core.trouble": ("Trouble",),
    "delta_prune": ("ChunkPruneResult", "Claim", "Conflict", "DeltaPrune", "PruneResult"),
    "detector": ("ContextDecayDetector", "DecayLevel", "DecayReport", "DecayScore"),
    "core.facts": ("Fact",),
    "functions": ("drift", "facts", "load", "replay", "trouble"),
    "pruner": ("Pruned", "Pruner", "compact"),
}
_MODULES = ("embedding", "integrations", "langchain", "llm", "plugins")
_NAMES = sorted(["Message", "Session", *chain.from_iterable(_HOMES.values())])

if not TYPE_CHECKING:  # a type checker cannot work this list out, and goes by the imports above
    __all__ = _NAMES


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f"{__name__}.{home}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_MODULES])


def _to_openai(session: Session) -> list[dict[str, Any]]:
    from ctxlab.core.providers.openai_chat import to_openai

    return to_openai(session)


Session.openai_writer = _to_openai
