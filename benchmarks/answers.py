"""Asks a real model about chats whose facts change, whole and pruned: python -m benchmarks.answers [--keep FILE]

It takes about 35 CPU minutes and 8 GB of memory.
"""

from __future__ import annotations

import argparse
import json
import random
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from bioma_langchain import BiomaDehydrator
from langchain_core.messages import convert_to_messages, convert_to_openai_messages
from scipy.stats import binomtest
from transformers import AutoModelForCausalLM, AutoTokenizer

import ctxlab
from benchmarks.common import print_table
from ctxlab.core.text.keys import text_key

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SYSTEM = "Answer the user's questions with the current value only."
LEAD = 'The answer is "'  # the reply is begun for the model, so that its next tokens are the value
STATEMENTS_A_MESSAGE = 2
QUESTIONS_A_PRUNING = 10  # pruning for each alone would suit `memory` better, and take seven times as long
MEMORY = "memory:budget=600"  # the nine other questions are taken out again, which leaves about a third of a chat

Chat = list[dict[str, Any]]
_VALUE = re.compile(r"(\$?)\{(.*?)\}")


class Question(NamedTuple):
    text: str
    sign: str  # a currency sign that goes before the value
    value: str
    changed: bool


def chats() -> Iterator[tuple[Chat, list[Question]]]:
    """Each subject's statements in a seeded order, in which those of one fact keep theirs."""
    text, *replies = Path(__file__).with_name("answers_chats.txt").read_text(encoding="utf-8").split("\n> ")
    chance = random.Random(0)
    for subject, *lines in (block.splitlines() for block in text.split("\n# ")[2:]):
        facts = [line.split(" | ") for line in lines]
        timed = [
            ((step + chance.random()) / (len(fact) - 1), _VALUE.sub(r"\1\2", statement))
            for fact in facts
            for step, statement in enumerate(fact[1:])
        ]
        said = [f"Help me keep track of {subject}.", *(statement for _, statement in sorted(timed))]
        chat = [{"role": "system", "content": SYSTEM}]
        for turn, start in enumerate(range(0, len(said), STATEMENTS_A_MESSAGE)):
            chat.append({"role": "user", "content": " ".join(said[start : start + STATEMENTS_A_MESSAGE])})
            chat.append({"role": "assistant", "content": replies[turn % len(replies)].strip()})
        yield chat, [Question(fact[0], *_VALUE.findall(fact[-1])[0], len(fact) > 2) for fact in facts]


def _bioma(messages: Chat) -> Chat:
    return list(convert_to_openai_messages(BiomaDehydrator().invoke(convert_to_messages(messages))))


def _pruning(spec: str) -> Callable[[Chat], Chat]:
    pruner = ctxlab.Pruner(spec)
    return lambda messages: list(pruner(messages).messages)


def _prompts(tokenizer: Any, prune: Callable[[Chat], Chat], chat: Chat, questions: list[Question]) -> Iterator[str]:
    """The chat is pruned for several questions at once, and each is then asked alone."""
    for start in range(0, len(questions), QUESTIONS_A_PRUNING):
        asked = [question.text for question in questions[start : start + QUESTIONS_A_PRUNING]]
        sent = prune([*chat, {"role": "user", "content": " ".join(asked)}])
        before, _, after = tokenizer.apply_chat_template(sent, tokenize=False, add_generation_prompt=True).rpartition(
            " ".join(asked)
        )
        assert before
        yield from (before + question + after for question in asked)


@cache
def _model() -> Any:
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)


def right_answers(tokenizer: Any, prompts: list[list[int]], values: list[list[int]]) -> list[bool]:
    """Whether greedy decoding would give exactly each value. One pass reads all prompts, and shared openings once."""
    nodes: dict[tuple[int, int], int] = {}  # by parent and token
    paths = []
    for prompt, value in zip(prompts, values, strict=True):
        path = [-1]
        for token in prompt + value:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
        paths.append(path[-len(value) - 1 :])
    sees = torch.eye(len(nodes), dtype=torch.bool)
    for (parent, _), node in nodes.items():
        if parent >= 0:
            sees[node] |= sees[parent]
    tokens = torch.tensor([[token for _, token in nodes]])
    with torch.inference_mode():
        states = _model().model(tokens, sees[None, None], sees.sum(1)[None] - 1, use_cache=False).last_hidden_state[0]
        chosen = [_model().lm_head(states[path]).argmax(-1).tolist() for path in paths]
    return [
        answer[:-1] == value and not tokenizer.decode(answer[-1])[:1].isalnum()
        for answer, value in zip(chosen, values, strict=True)
    ]


def _share(right: Any) -> str:
    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return f"{right.mean():.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    ways = {"whole": list, "memory": _pruning(MEMORY), "supersede": _pruning("supersede"), "bioma-langchain": _bioma}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ways, default=list(ways))
    parser.add_argument("--chats", type=int, help="how many of the five, each with 30 questions")
    parser.add_argument("--keep", type=Path, help="a file that keeps the model's results between runs")
    options = parser.parse_args()
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    results: dict[str, list[tuple[bool, bool, int]]] = {name: [] for name in options.only}
    for chat, questions in islice(chats(), options.chats):
        for name, rows in results.items():
            texts = list(_prompts(tokenizer, ways[name], chat, questions))
            prompts = [tokenizer.encode(text + LEAD + q.sign) for text, q in zip(texts, questions, strict=True)]
            values = [tokenizer.encode(question.value) for question in questions]
            if (key := text_key(repr((prompts, values)))) not in kept:
                kept[key] = right_answers(tokenizer, prompts, values)
            if options.keep:
                options.keep.write_text(json.dumps(kept))
            rows += zip(kept[key], (question.changed for question in questions), map(len, prompts), strict=True)
            print(f"{name}: {sum(row[0] for row in rows)} of {len(rows)} so far", flush=True)
    table, first = [], np.array(results[options.only[0]])[:, 0] > 0
    for name, rows in results.items():
        right, changed, sizes = map(np.array, zip(*rows, strict=True))
        paired = f"{(right & ~first).sum()} / {(first & ~right).sum()}"
        table.append([name, round(sizes.mean()), *map(_share, (right, right[changed], right[~changed])), paired])
    print_table(["Context", "Tokens", "Right", "Changed facts", "Other facts", "Won / lost against the first"], table)


if __name__ == "__main__":
    main()
