"""The labelled conversations behind the contradiction and drift figures, split into a fit part and a test part."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import reference_data
from ctxlab.core import formats
from ctxlab.core.model import Session

Chat = list[dict[str, Any]]

_ROLES = {"s": "system", "u": "user", "a": "assistant"}
_CODING = ("claude-code/entire-*/*.jsonl", "codex/*/*.jsonl", "mini-swe-agent/*")


class Case(NamedTuple):
    name: str
    messages: Chat
    conflicts: set[tuple[int, int]]


def rows(name: str) -> list[dict[str, Any]]:
    with reference_data(f"labelled/{name}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def half(items: list[Any], part: str) -> list[Any]:
    """Every other item: "fit" from the first, "test" from the second."""
    return items[part == "test" :: 2]


def practical(part: str, japanese: bool = False) -> list[Case]:
    cases = [
        Case(row["id"], row["messages"], {(a, b) for a, b in row["conflicts"]})
        for row in rows("contradictions-practical")
        if row["id"].endswith("-11") == japanese
    ]
    return half(cases, part)


def _table(name: str) -> Iterator[dict[str, str]]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t", quoting=csv.QUOTE_NONE)


def tau_sessions(part: str) -> dict[str, Chat]:
    paths = half(sorted((reference_data() / "transcripts" / "tau-bench").glob("*.json")), part)
    return {path.stem: json.loads(path.read_text(encoding="utf-8"))[0]["traj"] for path in paths}


def decode(part: str) -> list[Case]:
    """Only the last message is labelled, so a case's conflicts are just whether that one has any."""
    return [
        Case(row["id"], row["messages"], {(0, row["judged_index"])} if row["has_conflict"] else set())
        for row in half(rows("contradictions-decode"), part)
    ]


def coding_sessions(part: str) -> list[Session]:
    """Coding agents' logs, driven by people or by a single task."""
    root = reference_data() / "transcripts"
    paths = [path for pattern in _CODING for path in half(sorted(root.glob(pattern)), part)]
    return [session for path in paths for session in formats.read(path)]


def own_chats(part: str) -> list[Case]:
    """The project's own whole chats."""
    cases = []
    for line in Path(__file__).with_name("findings_chats.txt").read_text(encoding="utf-8").splitlines()[1:]:
        its_part, label, *said = line.split(" | ")
        if its_part != part:
            continue
        messages = [{"role": _ROLES[text[0]], "content": text[3:].replace("\\n", "\n")} for text in said]
        earlier, _, later = label.partition(",")
        cases.append(Case(said[0], messages, {(int(earlier), int(later))} if later else set()))
    return cases


class MarkedChat(NamedTuple):
    messages: Chat
    outdated: list[tuple[int, int, int, bool]]  # a message, a span of its text, and whether that is plainly outdated


def marked_chats(part: str) -> Iterator[MarkedChat]:
    """The project's own short chats in which the outdated text is marked."""
    lines = (Path(__file__).parent / "contradictions" / "outdated_chats.txt").read_text(encoding="utf-8").splitlines()
    for line in half([line for line in lines if not line.startswith("#")], part):
        chat = MarkedChat([], [])
        for index, said in enumerate(line.split(" | ")):
            text = said[3:].replace("\\n", "\n")
            while mark := re.search(r"\{(\??)(.*?)\}", text):
                chat.outdated.append((index, mark.start(), mark.start() + len(mark[2]), not mark[1]))
                text = text[: mark.start()] + mark[2] + text[mark.end() :]
            chat.messages.append({"role": _ROLES[said[0]], "content": text})
        yield chat


class LongChat(NamedTuple):
    name: str
    messages: Chat
    labels: list[set[tuple[int, int]]]  # for each label that holds up, the pairs of messages that would find it


def _readings(name: str) -> list[dict[str, str]]:
    return [row for row in _table("findings_readings.tsv") if row["chat"] == name]


def verdicts(name: str) -> dict[tuple[int, int], str]:
    """For each pair of a session's messages that was read: "real", "unclear" or "false"."""
    return {(int(row["earlier"]), int(row["later"])): row["verdict"] for row in _readings(name) if not row["label"]}


def beam(part: str) -> Iterator[LongChat]:
    for row in half(rows("contradictions-beam"), part):
        unsound = {int(each["label"]) for each in _readings(row["id"]) if each["label"]}
        labels = [set(product(*sides)) for n, sides in enumerate(row["conflict_sides"]) if n not in unsound]
        yield LongChat(row["id"], row["messages"], labels)
