"""Drift: how far each reply is from what the session set out to do."""

from ctxlab.core.drift.alignment import reply_alignment
from ctxlab.core.drift.analysis import analyze, signature
from ctxlab.core.drift.explain import explain_change, explain_with_llm
from ctxlab.core.drift.fingerprint import DecayLevel
from ctxlab.core.drift.report import Departure, DriftPoint, DriftReport, DriftSettings

__all__ = [
    "DecayLevel",
    "Departure",
    "DriftPoint",
    "DriftReport",
    "DriftSettings",
    "analyze",
    "explain_change",
    "explain_with_llm",
    "reply_alignment",
    "signature",
]
