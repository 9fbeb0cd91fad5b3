"""Contradictions: which statements in a context cannot both hold."""

from ctxlab.core.conflicts.finder import ConflictFinder
from ctxlab.core.conflicts.report import TYPE_LABELS, Claim, Conflict, ConflictGroup, ConflictReport, ConflictSettings

__all__ = ["TYPE_LABELS", "Claim", "Conflict", "ConflictFinder", "ConflictGroup", "ConflictReport", "ConflictSettings"]
