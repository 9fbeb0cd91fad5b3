"""Follows a running app's model calls. It offers all that contextdecay does."""

from ctxlab.core.drift.fingerprint import DecayLevel
from ctxlab.detector.detector import ContextDecayDetector
from ctxlab.detector.scores import DecayReport, DecayScore

__all__ = ["ContextDecayDetector", "DecayLevel", "DecayReport", "DecayScore"]
