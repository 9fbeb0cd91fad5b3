"""Context Lab: see where a long LLM session went wrong, and which way of pruning it would have worked.

The names in `__all__`, and the modules `llm`, `embedding`, `langchain` and `plugins`, are the public surface. Each is
imported on first use, so `import ctxlab` loads no model library, Streamlit or provider SDK.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxlab import _moved
from ctxlab.core.model import Message, Session

if TYPE_CHECKING:
    from ctxlab.core.billing.prices import Price
    from ctxlab.core.drift import DriftReport, DriftSettings
    from ctxlab.core.errors import CtxlabError, ModelUnavailableError
    from ctxlab.core.pruning.audit import Audit
    from ctxlab.core.replay.results import Replay
    from ctxlab.delta_prune import ChunkPruneResult, Claim, Conflict, DeltaPrune, PruneResult
    from ctxlab.detector import ContextDecayDetector, DecayLevel, DecayReport, DecayScore
    from ctxlab.functions import drift, load, replay
    from ctxlab.pruner import Pruned, Pruner

__version__ = "0.1.0"

__all__ = [
    "Audit",
    "ChunkPruneResult",
    "Claim",
    "Conflict",
    "ContextDecayDetector",
    "CtxlabError",
    "DecayLevel",
    "DecayReport",
    "DecayScore",
    "DeltaPrune",
    "DriftReport",
    "DriftSettings",
    "Message",
    "ModelUnavailableError",
    "Price",
    "PruneResult",
    "Pruned",
    "Pruner",
    "Replay",
    "Session",
    "drift",
    "load",
    "replay",
]

_HOMES = {
    "core.drift": ("DriftReport", "DriftSettings"),
    "core.errors": ("CtxlabError", "ModelUnavailableError"),
    "core.pruning.audit": ("Audit",),
    "core.billing.prices": ("Price",),
    "core.replay.results": ("Replay",),
    "delta_prune": ("ChunkPruneResult", "Claim", "Conflict", "DeltaPrune", "PruneResult"),
    "detector": ("ContextDecayDetector", "DecayLevel", "DecayReport", "DecayScore"),
    "functions": ("drift", "load", "replay"),
    "pruner": ("Pruned", "Pruner"),
}
_MODULES = ("embedding", "langchain", "llm", "plugins")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f"{__name__}.{home}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES])


def _to_openai(session: Session) -> list[dict[str, Any]]:
    from ctxlab.core.formats.wire.openai_chat import to_openai

    return to_openai(session)


Session.openai_writer = _to_openai
_moved.install()
