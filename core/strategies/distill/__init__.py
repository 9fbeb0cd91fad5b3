"""`distill`: when to cut (`batches`), the cut (`cutting`), what to keep (`worth`) and how it reads (`excerpt`)."""

from ctxlab.core.strategies.distill.batches import Distill

__all__ = ["Distill"]
