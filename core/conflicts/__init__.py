"""Contradictions: which statements in a context cannot both hold."""

from ctxlab.core.conflicts.edits import outdated_claims, remove_claims
from ctxlab.core.conflicts.finder import ConflictFinder
from ctxlab.core.conflicts.report import TYPE_LABELS, Claim, Conflict, ConflictReport, ConflictSettings
from ctxlab.core.conflicts.wording import conflict_note

__all__ = [
    "TYPE_LABELS",
    "Claim",
    "Conflict",
    "ConflictFinder",
    "ConflictReport",
    "ConflictSettings",
    "conflict_note",
    "outdated_claims",
    "remove_claims",
]
