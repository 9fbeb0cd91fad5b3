"""Model-written sessions that an empty store offers. They are read and analysed like any other file."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    path: Path
    title: str
    description: str
    has_questions: bool = False  # its file also holds questions about it


FOLDER = Path(__file__).parent

SAMPLES = (
    Sample(
        FOLDER / "support-drift.json",
        "Broadband support that wanders off",
        "A support chat drifts into baking and gardening, then recovers. The customer also changes one fact.",
    ),
    Sample(
        FOLDER / "coding-agent.jsonl",
        "Fixing a rejected billing export",
        "A Claude Code run with bulky tool output, whose last step needs a code from one of its first.",
    ),
    Sample(
        FOLDER / "changing-facts.json",
        "An offsite whose facts keep changing",
        "Anthropic messages in which the budget and the headcount change, and an instruction is reversed.",
    ),
    Sample(
        FOLDER / "rag-chunks.json",
        "Retrieved chunks that disagree",
        "Help pages and their outdated copies. The last chunk retrieved is not always the newest.",
    ),
    Sample(
        FOLDER / "japanese-chat.json",
        "引っ越しの相談 (a Japanese chat)",
        "A chat with a removal firm, in Japanese, in which the moving date changes.",
    ),
    Sample(
        FOLDER / "help-desk.decay",
        "An IT help desk's .decay file",
        "contextdecay's format: a fingerprint of the opening, and a latest reply that has turned to holidays.",
    ),
    Sample(
        FOLDER / "long-chat.json",
        "Opening a bakery café",
        "A long chat with an allergy, standing instructions and five values that change. See what pruning keeps.",
        has_questions=True,
    ),
)
