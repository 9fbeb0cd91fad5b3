"""Turns the labelled sets into candidate pairs, as a scan would see them, each with its label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, permutations
from typing import NamedTuple

from benchmarks import findings_data as data
from benchmarks.corpus import corpus
from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.embedding import ENGLISH_EMBEDDING, MULTILINGUAL_EMBEDDING, SentenceTransformerEmbedding
from ctxlab.core.conflicts.candidates import Index, candidate_pairs
from ctxlab.core.conflicts.claims import Statement, extract_statements, spoken_text, stems_of
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.conflicts.passages import chunk_statements
from ctxlab.core.conflicts.report import SPEAKING_ROLES, Claim
from ctxlab.core.model import Message
from ctxlab.core.progress import no_progress
from ctxlab.core.providers.chat import read_messages

CODING_MESSAGES = 300  # read of each coding session, to save time


class Label(NamedTuple):
    """Labels are on messages and chunks, not clauses, so many pairs share one."""

    source: str
    case: int
    place: tuple[int, ...]
    conflict: bool


Examples = Iterator[tuple[Label, Pair]]


def _pairs(found: list[list[Statement]], ran_tool: list[int], cache: Cache, start: int, mixed: bool) -> Iterator[Pair]:
    statements = [statement for each in found for statement in each]
    tool_runs = [count for each, count in zip(found, accumulate(ran_tool), strict=True) for _ in each]
    index = Index(SentenceTransformerEmbedding(MULTILINGUAL_EMBEDDING if mixed else ENGLISH_EMBEDDING, cache))
    first = sum(map(len, found[:start]))
    return candidate_pairs(
        statements, tool_runs, first, index, mixed=mixed, least_similarity=None, progress=no_progress
    )


def message_pairs(messages: Sequence[Message], cache: Cache, start: int = 0, mixed: bool = False) -> Iterator[Pair]:
    """The candidate pairs whose later side is in message `start` or after."""
    found = [extract_statements(spoken_text(m, SPEAKING_ROLES), m.role, i, m.id) for i, m in enumerate(messages)]
    return _pairs(found, [m.author == "tool" or bool(m.results) for m in messages], cache, start, mixed)


def chunk_pairs(chunks: Sequence[str], cache: Cache) -> Iterator[Pair]:
    found = [chunk_statements(Claim(text.strip(), "rag_chunk", i, "user")) for i, text in enumerate(chunks)]
    return _pairs(found, [0] * len(found), cache, 0, False)


def _place(pair: Pair) -> tuple[int, int]:
    return pair.a.claim.source_turn, pair.b.claim.source_turn


def message_examples(cache: Cache) -> Examples:
    chats = {
        "practical": data.practical("fit"),
        "own": data.own_cases() + data.own_chats("fit"),
        "japanese": data.practical("fit", japanese=True) + data.own_cases(japanese=True),
        "tau": [data.Case(name, chat, set()) for name, chat in data.tau_sessions("fit").items()],
    }
    for source, cases in chats.items():
        for n, case in enumerate(cases):
            for pair in message_pairs(read_messages(case.messages).messages, cache, mixed=source == "japanese"):
                yield Label(source, n, _place(pair), _place(pair) in case.conflicts), pair
    for n, case in enumerate(data.decode("fit")):
        for pair in message_pairs(read_messages(case.messages).messages, cache, len(case.messages) - 1):
            yield Label("decode", n, (), bool(case.conflicts)), pair
    for n, case in enumerate(data.planted("fit")):
        ((_, later),) = case.conflicts
        for pair in message_pairs(read_messages(case.messages[: later + 1]).messages, cache, later):
            if _place(pair) in case.conflicts:
                yield Label("planted", n, (), True), pair
    for n, chat in enumerate(data.beam("fit")):
        verdicts = dict.fromkeys(set().union(*chat.labels), "real") | data.verdicts(chat.name)
        for pair in message_pairs(read_messages(chat.messages).messages, cache):
            if (verdict := verdicts.get(_place(pair))) != "unclear":
                yield Label("beam", n, _place(pair), verdict == "real"), pair
    for n, session in enumerate(corpus(held_out=False)):
        for pair in message_pairs(session.messages[:CODING_MESSAGES], cache):
            if pair.rank < 2 and pair.similarity >= 0.5:  # the others are many, and easy
                yield Label("coding", n, _place(pair), False), pair


def _about(pair: Pair, answers: Sequence[str]) -> bool:
    """Whether the point on which a pair differs lies in two of these answers."""
    if pair.denied:
        return False
    slots = [(" ".join(pair.a.words[x]), " ".join(pair.b.words[y])) for x, y in pair.slots]
    points = [(x.text, y.text) for x, y, _ in pair.rivals[:1]] or slots
    return any(
        set(stems_of(x)) & (first - second) and set(stems_of(y)) & (second - first)
        for x, y in points
        for first, second in permutations([set(stems_of(answer)) for answer in answers], 2)
    )


def chunk_examples(cache: Cache) -> Examples:
    """Chunks that conflict also differ on other points, which teach nothing and are left out."""
    for n, row in enumerate(data.half(data.rows("contradictions-ramdocs"), "fit")):
        for pair in chunk_pairs(row["chunks"], cache):
            conflict = list(_place(pair)) in row["conflicts"]
            if not conflict or _about(pair, [row["chunk_answers"][at] for at in _place(pair)]):
                yield Label("ramdocs", n, _place(pair), conflict), pair
    for n, row in enumerate(data.half(data.rows("contradictions-qacc"), "fit")):
        for pair in chunk_pairs(row["chunks"], cache):
            if not row["has_conflict"]:
                yield Label("qacc", n, _place(pair), False), pair
            elif _about(pair, [each["answer"] for each in row["answers"]]):
                yield Label("qacc", n, (), True), pair
    # The project's own statements of fact stand in for short passages from a knowledge base.
    for n, case in enumerate(data.own_cases()):
        first, _, second = case.messages
        if case.name in ("value", "negation", "self", "policy", "entity", "restatement", "refinement", "additive"):
            for pair in chunk_pairs([first["content"], second["content"]], cache):
                yield Label("own", n, (), bool(case.conflicts)), pair
