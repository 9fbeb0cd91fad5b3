"""Trouble that a log shows by itself: loops, failures, interruptions, reads repeated and what a compaction lost."""

from ctxlab.core.trouble.finder import find_trouble
from ctxlab.core.trouble.finding import LABELS, Trouble

__all__ = ["LABELS", "Trouble", "find_trouble"]
