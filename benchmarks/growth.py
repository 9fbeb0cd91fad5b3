"""How the time to read, write and prune grows: ten times the input may take at most twelve times as long.

Run: python -m benchmarks.growth
"""

from __future__ import annotations

import gc
import json
import random
import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from benchmarks.common import print_table
from ctxlab.core import formats
from ctxlab.core.model import Session
from ctxlab.core.text import literals
from ctxlab.core.text.sentences import split_sentences
from ctxlab.pruner import Pruner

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


def _tool_round(number: int, output: str, **arguments: str) -> list[dict[str, Any]]:
    function = {"name": "read", "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": output},
    ]


def _minified(size: int) -> list[dict[str, Any]]:
    """A session that reads one line of minified code twice."""
    rng = random.Random(0)
    line = "".join(f"var fn_{rng.randrange(10**7):07}=a.b_{n % 97:02}(x);" for n in range(size // 25))
    outputs = [line, line, *["ok " * 100] * 12]
    rounds = [_tool_round(number, output, path="app.min.js") for number, output in enumerate(outputs)]
    return [{"role": "user", "content": "Find the bug."}, *(message for pair in rounds for message in pair)]


def _agent(rounds: int) -> list[dict[str, Any]]:
    """A session with a typed message before every fifth tool round."""
    rng = random.Random(0)

    def words(count: int) -> str:
        return " ".join(f"word{int(rng.paretovariate(0.4))}" for _ in range(count))

    messages = []
    for number in range(rounds):
        if number % 5 == 0:
            messages.append({"role": "user", "content": words(15)})
        messages += _tool_round(number, "\n".join(words(8) for _ in range(30)), path=f"src/file_{number}.py")
    return messages


def pruning(spec: str, build: Callable[[int], list[dict[str, Any]]]) -> Callable[[int], Work]:
    def make(size: int) -> Work:
        messages = build(size)

        def work() -> object:
            literals._remembered_forms.cache_clear()  # or only the small input would fit in it from run to run
            return Pruner(spec)(messages)

        return work

    return make


CASES: list[tuple[str, Callable[[int], Work], int]] = [
    ("Export to Claude Code, rounds", convert, 300),
    ("Export of an edited Claude Code log, rounds", edited_export, 300),
    ("Reading a Claude Code log, rounds", read_log, 300),
    ("Pasted text with open fences, turns", reading("", "User: a\nAssistant: b\n```python\nx\n"), 500),
    ("CSV with open quotes, pairs of rows", reading("role,content\n", 'user,"a\nassistant,5" b\n'), 500),
    ("Sentences with unclosed `「`, bytes", sentences, 5000),
    ("`distill` on a minified line held twice, bytes", pruning("distill", _minified), 500_000),
    *((f"`{spec}`, tool rounds", pruning(spec, _agent), 300) for spec in ("relevance", "distill", "window")),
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
