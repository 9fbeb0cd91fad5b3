"""What is left of long chats that had no say in any default: `python -m benchmarks.chats [answerable] [cost] [speed]`.

A question is appended to its chat, and is answerable if the pruned context holds every sentence that it needs.
"""

from __future__ import annotations

import io
import json
import sys
import time
import tracemalloc
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import zstandard
from bioma_langchain import BiomaDehydrator
from langchain_core.messages import convert_to_messages

import ctxlab
from benchmarks.common import print_table, reference_data
from benchmarks.peers import trim
from ctxlab.core.backends.embedding import SentenceTransformerEmbedding
from ctxlab.core.conflicts.claims import extract_statements
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.replay.results import pool
from ctxlab.core.replay.run import Replayer
from ctxlab.core.strategies.memory.passages import passages_of
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.tokens import MESSAGE_TOKENS, text_tokens

Row = dict[str, Any]
Prune = Callable[[list[Row], int], list[str]]  # from messages and a budget to the texts that are sent

HELD_OUT = {"locomo": slice(2, None), "beam": slice(1, None, 2)}
LOCOMO_SHARE, BEAM_BUDGET = 0.16, 8_000


def chats(name: str) -> list[Row]:
    with zstandard.open(reference_data(f"labelled/questions-{name}.jsonl.zst"), "rb") as file:
        return list(map(json.loads, io.TextIOWrapper(file, "utf-8")))[HELD_OUT[name]]


def tokens(texts: list[str]) -> int:
    return sum(text_tokens(text) + MESSAGE_TOKENS for text in texts)


def budget_of(name: str, chat: Row) -> int:
    return BEAM_BUDGET if name == "beam" else int(LOCOMO_SHARE * tokens([m["content"] for m in chat["messages"]]))


def by_spec(spec: str) -> Prune:
    return lambda messages, budget: [m["content"] for m in ctxlab.Pruner(spec.format(budget))(messages).messages]


def bioma(messages: list[Row], budget: int) -> list[str]:
    """It takes no budget, so it gets the longest half-life that fits."""
    objects = convert_to_messages(messages)

    def kept(half_life: float) -> list[str]:
        return [each.text for each in BiomaDehydrator(half_life=half_life).invoke(objects)]

    half_lives = [step / 4 for step in range(1, 400)]
    return kept(half_lives[max(0, bisect_right(half_lives, budget, key=lambda each: tokens(kept(each))) - 1)])


STRATEGIES: dict[str, Prune] = {
    "`memory`": by_spec("memory:budget={}"),
    "`memory:embedding=false`": by_spec("memory:budget={},embedding=false"),
    "`relevance`": by_spec("relevance:budget={}"),
    "`window`": by_spec("window:budget={}"),
    "bioma-langchain": bioma,
    "`trim_messages`": lambda messages, budget: [each.text for each in trim(convert_to_messages(messages), budget)],
}


def answerable() -> None:
    def share(name: str, prune: Prune) -> str:
        found = []
        for chat in chats(name):
            budget = budget_of(name, chat)
            for question in chat["questions"]:
                sent = prune([*chat["messages"], {"role": "user", "content": question["question"]}], budget)
                context = " ".join(" ".join(sent).split())
                found.append(all(" ".join(need.split()) in context for need in question["needs"]))
        return f"{sum(found) / len(found):.1%} of {len(found)}"

    rows = ([label, *(share(name, prune) for name in HELD_OUT)] for label, prune in STRATEGIES.items())
    print_table(["Strategy", "LoCoMo", "BEAM"], rows)


def cost() -> None:
    """Against no pruning, at Claude's prices. With a cold cache every token is paid for, so tokens are the cost."""
    rows = []
    for name in HELD_OUT:
        runs = [(as_session(chat["messages"]), f"memory:budget={budget_of(name, chat)}") for chat in chats(name)]
        replays = [Replayer(session).run(parse_spec(spec), net=False) for session, spec in runs]
        total = pool("memory", [replay.summary for replay in replays])
        rows.append([name, f"{total.relative_cost:.2f}", f"{total.relative_tokens:.2f}"])
    print_table(["Chats", "Warm cache", "Cold cache"], rows)


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def speed() -> None:
    """Run it alone: texts that an earlier part has embedded would come from the cache."""
    messages = chats("beam")[0]["messages"]
    ends = [index for index, message in enumerate(messages) if message["role"] == "assistant"][-41:]
    pruner, embedding = ctxlab.Pruner(f"memory:budget={BEAM_BUDGET}"), SentenceTransformerEmbedding()
    pruner(messages[: ends[0]])
    calls = sum(_seconds(pruner, messages[:end]) for end in ends[1:])
    embedded = sum(_seconds(embedding.encode, [m["content"] for m in messages[end - 2 : end]]) for end in ends[1:])
    print(f"A call of a reused Pruner takes {calls / embedded:.1f} times as long as embedding its new messages.")

    def whole_chat(chat: list[Row]) -> None:
        passages_of.cache_clear()
        extract_statements.cache_clear()
        ctxlab.Pruner(f"memory:budget={BEAM_BUDGET},embedding=false")(chat)

    long = [message for chat in chats("beam") for message in chat["messages"]]
    tenth = bisect_right(range(len(long)), len(str(long)) / 10, key=lambda end: len(str(long[:end])))
    seconds, peaks = [_seconds(whole_chat, chat) for chat in (long[:tenth], long)], []
    for chat in (long[:tenth], long):
        tracemalloc.start()
        whole_chat(chat)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    print(f"Ten times the chat: {seconds[1] / seconds[0]:.1f} times the time, {peaks[1] / peaks[0]:.1f} the memory.")


if __name__ == "__main__":
    for part in (speed, answerable, cost):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
