"""How the time to read and write grows: ten times the input may take at most twelve times as long.

Run: python -m benchmarks.growth
"""

from __future__ import annotations

import gc
import json
import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from benchmarks.common import print_table
from ctxlab.core import formats
from ctxlab.core.model import Session
from ctxlab.core.text.sentences import split_sentences

LIMIT = 12
REPEATS = 7

Work = Callable[[], object]


def _session(text: str) -> Session:
    return next(formats.read_text(text))


def _chat(rounds: int) -> Session:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Count the jars."}]
    for number in range(rounds):
        call = {"id": f"c{number}", "function": {"name": "read", "arguments": json.dumps({"shelf": number})}}
        messages.append({"role": "assistant", "tool_calls": [call], "model": "gpt-5"})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": f"Shelf {number} holds jars.\n" * 5})
    return _session(json.dumps(messages))


def convert(rounds: int) -> Work:
    session = _chat(rounds)
    return lambda: formats.write(session, "claude-code")


def edited_export(rounds: int) -> Work:
    session = _session(formats.write(_chat(rounds), "claude-code").decode())
    cut = [m.with_parts(replace(r, text="[cut]") for r in m.results) if m.results else m for m in session.messages]
    return lambda: formats.write(replace(session, messages=tuple(cut)))


def read_log(rounds: int) -> Work:
    text = formats.write(_chat(rounds), "claude-code").decode()
    return lambda: _session(text)


def reading(opening: str, piece: str) -> Callable[[int], Work]:
    return lambda times: lambda: _session(opening + piece * times)


def sentences(size: int) -> Work:
    return lambda: list(split_sentences("「あ" * (size // 6)))


CASES: list[tuple[str, Callable[[int], Work], int]] = [
    ("Export to Claude Code, rounds", convert, 300),
    ("Export of an edited Claude Code log, rounds", edited_export, 300),
    ("Reading a Claude Code log, rounds", read_log, 300),
    ("Pasted text with open fences, turns", reading("", "User: a\nAssistant: b\n```python\nx\n"), 500),
    ("CSV with open quotes, pairs of rows", reading("role,content\n", 'user,"a\nassistant,5" b\n'), 500),
    ("Sentences with unclosed `「`, bytes", sentences, 5000),
]


def seconds(work: Work) -> float:
    """The least CPU time of several runs."""
    times = []
    for _ in range(REPEATS):
        gc.collect()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    ratios = [
        (f"{name}: {size:,} and {10 * size:,}", seconds(make(10 * size)) / seconds(make(size)))
        for name, make, size in CASES
    ]
    print_table(("Case", "Times as long"), ((name, f"{ratio:.1f}") for name, ratio in ratios))
    if any(ratio > LIMIT for _, ratio in ratios):
        raise SystemExit(f"A case grew by more than {LIMIT} times.")


if __name__ == "__main__":
    main()
