"""Plain labels, with units, for the strategies' parameters."""

from __future__ import annotations

_BUDGET = "Most to send (tokens)"
_RESULTS_KEPT = "Newest left whole (tool results)"

LABELS: dict[str, dict[str, str]] = {
    "distill": {
        "strength": "How hard to cut",
        "exclude": "Tools never cut",
        "folder": "Folder for what is cut",
        "clock": "Use recorded times and usage",
        "cache_seconds": "The cache lasts (seconds)",
        "keep": _RESULTS_KEPT,
        "first_share": "Left after the first cut (0 to 1)",
        "share": "Left after the last cut (0 to 1)",
        "batch": "Least worth a cut (tokens)",
        "patience": "Wait to cut (× cache write cost)",
        "inputs": "Trim tool arguments too",
        "budget": _BUDGET,
        "headroom": "Cut below the budget by (0 to 1)",
    },
    "mask": {
        "keep": _RESULTS_KEPT,
        "step": "Masked at a time (tool results)",
        "trigger": "Start above (tokens)",
        "clear_at_least": "Least saved by a step (tokens)",
        "exclude": "Tools never masked",
        "inputs": "Empty the arguments too",
    },
    "window": {"budget": _BUDGET, "step": "Cut below the budget by (tokens)"},
    "apoptosis": {
        "half_life": "Half-life (messages)",
        "threshold": "Drop under (weight)",
        "stable_prefix": "Opening kept (messages)",
        "user_weight": "A user message starts at (weight)",
        "assistant_weight": "A reply starts at (weight)",
        "tool_weight": "Tool output starts at (weight)",
        "thinking_weight": "Thinking starts at (weight)",
    },
    "dedupe": {"min_tokens": "Shortest repeat (tokens)", "keep": "Copy that stays"},
    "truncate": {
        "max_tokens": "Most left of one output (tokens)",
        "head": "Taken from the start (0 to 1)",
        "scope": "What is cut",
    },
    "relevance": {
        "budget": _BUDGET,
        "recent": "Newest that come first (messages)",
        "typed_share": "Budget for typed text (0 to 1)",
    },
    "supersede": {"mode": "What to do", "scope": "What to remove", "confidence": "Least confidence (0 to 1)"},
    "summarize": {
        "llm": "LLM (provider:model)",
        "trigger": "Summarise above (tokens)",
        "keep": "Newest left whole (tokens)",
        "words": "Length of the summary (words)",
        "keep_typed": "Keep what a person typed",
    },
}


def label_of(strategy: str, parameter: str) -> str:
    """A plug-in's parameters go by their names."""
    return LABELS.get(strategy, {}).get(parameter) or parameter.replace("_", " ").capitalize()
