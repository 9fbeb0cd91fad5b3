"""The labelled conversations behind the contradiction and drift figures, split into a fit part and a test part."""

from __future__ import annotations

import csv
import json
import random
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import reference_data
from ctxlab.core import formats
from ctxlab.core.model import Session

Chat = list[dict[str, Any]]
PLANT_GAP = 20  # messages between the two sides of a planted conflict, at least

_CODING = ("claude-code/entire-*/*.jsonl", "codex/*/*.jsonl", "mini-swe-agent/*")
_CLEAN = {"entity", "additive", "narration", "restatement", "hypothetical", "speaker", "refinement", "ja_clean"}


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


def _own_rows(part: str | None) -> list[dict[str, str]]:
    table = _table("findings_cases.tsv")
    return [
        {key: text.replace("\\n", "\n") for key, text in row.items()} for row in table if part in (None, row["part"])
    ]


def own_cases(japanese: bool = False) -> list[Case]:
    """The project's own pairs of messages, each set in a short chat."""
    cases = []
    for row in _own_rows(None):
        if row["kind"] != "plant" and row["kind"].startswith("ja_") == japanese:
            later = "user" if row["speaker"] == "user" else "assistant"
            between = {"role": "assistant" if later == "user" else "user", "content": "OK."}
            messages = [
                {"role": row["speaker"], "content": row["earlier"]},
                between,
                {"role": later, "content": row["later"]},
            ]
            cases.append(Case(row["kind"], messages, set() if row["kind"] in _CLEAN else {(0, 2)}))
    return cases


def tau_sessions(part: str) -> dict[str, Chat]:
    paths = half(sorted((reference_data() / "transcripts" / "tau-bench").glob("*.json")), part)
    return {path.stem: json.loads(path.read_text(encoding="utf-8"))[0]["traj"] for path in paths}


def planted(part: str) -> Iterator[Case]:
    """Support sessions with the two sides of a conflict added to the ends of messages far apart."""
    chance = random.Random(0)
    sessions = list(tau_sessions(part).values())
    for row in _own_rows(part):
        if row["kind"] in ("plant", "value", "preference", "instruction", "self", "negation"):
            places = []
            for chat in sessions:
                spoken = [
                    i for i, message in enumerate(chat) if message["role"] == row["speaker"] and message["content"]
                ]
                places += [(chat, a, b) for a in spoken for b in spoken if b - a >= PLANT_GAP]
            chat, a, b = chance.choice(places)
            messages = list(chat)
            for index, text in ((a, row["earlier"]), (b, row["later"])):
                messages[index] = {**chat[index], "content": f"{chat[index]['content']} {text}"}
            yield Case(f"{row['earlier']}\t{row['later']}", messages, {(a, b)})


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
    roles = {"s": "system", "u": "user", "a": "assistant"}
    cases = []
    for line in Path(__file__).with_name("findings_chats.txt").read_text(encoding="utf-8").splitlines()[1:]:
        its_part, label, *said = line.split(" | ")
        if its_part != part:
            continue
        messages = [{"role": roles[text[0]], "content": text[3:].replace("\\n", "\n")} for text in said]
        earlier, _, later = label.partition(",")
        cases.append(Case(said[0], messages, {(int(earlier), int(later))} if later else set()))
    return cases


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
