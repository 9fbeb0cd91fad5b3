"""The local judge's cost against the obvious design, and as a session grows. Run through `benchmarks.findings`."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from benchmarks import findings_data as data
from benchmarks.common import print_table, reference_data
from ctxlab.core import formats
from ctxlab.core.backends.embedding import SentenceTransformerEmbedding
from ctxlab.core.backends.nli import SMALL_NLI, NLIModel
from ctxlab.core.conflicts import ConflictFinder
from ctxlab.core.model import Message
from ctxlab.core.providers.chat import read_messages
from ctxlab.core.text.sentences import split_sentences

LENGTH = 200


def seconds(work: Callable[[], object]) -> float:
    """Processor time, which other work on the machine disturbs less than the clock's."""
    start = time.process_time()
    work()
    return time.process_time() - start


def two_nearest(messages: Sequence[Message]) -> None:
    """The base model on each sentence's two nearest earlier sentences, with the same batching and no repeats."""
    texts = [m.text[s.start : s.end] for m in messages for s in split_sentences(m.text)]
    vectors = SentenceTransformerEmbedding().encode(texts)
    NLIModel().predict(
        [(texts[i], text) for j, text in enumerate(texts) for i in np.argsort(vectors[:j] @ vectors[j])[-2:]]
    )


def _load_models() -> None:
    SentenceTransformerEmbedding().load()
    NLIModel().load()
    NLIModel(SMALL_NLI).load()


def report_speed() -> None:
    _load_models()
    support = [m for n, chat in enumerate(data.tau_sessions("test").values()) for m in chat[bool(n) :]]
    casual = [message for case in data.decode("test") for message in case.messages]
    table = []
    for name, chat in {"Support (tau-bench)": support, "Casual chat (DECODE)": casual}.items():
        messages = read_messages(chat[:LENGTH]).messages
        theirs, ours = seconds(partial(two_nearest, messages)), seconds(partial(ConflictFinder().scan, messages))
        table.append([name, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}"])
    print_table([f"{LENGTH} messages", "Two nearest, CPU s", "Ours, CPU s", "Times as fast"], table)


def report_growth() -> None:
    _load_models()
    (session,) = formats.read(reference_data() / "transcripts" / "pi" / "large-session.jsonl")
    finder, spent, growth = ConflictFinder(), 0.0, []
    for quarter in range(1, 5):
        history = session.messages[: len(session.messages) * quarter // 4]
        scan = partial(finder.scan, history)
        spent += seconds(scan)
        report = scan()
        counts = len(history), len(report.claims), report.judged_pairs, len(report.conflicts)
        growth.append([*counts, f"{spent:.1f}", f"{1000 * seconds(scan):.2f}"])
    print_table(
        ["Messages of one coding session", "Claims", "Judged pairs", "Alarms", "CPU s so far", "Nothing new, ms"],
        growth,
    )
