"""How the time to prune grows with ten times the input. Linear work gives a ratio near 10."""

import argparse
import gc
import json
import random
import time

import ctxlab
from ctxlab.core.text import literals

LIMIT = 12


def tool_round(number, output, **arguments):
    function = {"name": "read", "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": output},
    ]


def minified(size):
    """A session that reads one line of minified code twice."""
    rng = random.Random(0)
    line = "".join(f"var fn_{rng.randrange(10**7):07}=a.b_{n % 97:02}(x);" for n in range(size // 25))
    outputs = [line, line, *["ok " * 100] * 12]
    rounds = [tool_round(number, output, path="app.min.js") for number, output in enumerate(outputs)]
    return [{"role": "user", "content": "Find the bug."}, *(message for pair in rounds for message in pair)]


def agent(rounds):
    """A session with a typed message before every fifth tool round."""
    rng = random.Random(0)

    def words(count):
        return " ".join(f"word{int(rng.paretovariate(0.4))}" for _ in range(count))

    messages = []
    for number in range(rounds):
        if number % 5 == 0:
            messages.append({"role": "user", "content": words(15)})
        messages += tool_round(number, "\n".join(words(8) for _ in range(30)), path=f"src/file_{number}.py")
    return messages


def seconds(spec, messages, repeats):
    best = float("inf")
    for _ in range(repeats):
        literals._remembered_forms.cache_clear()
        gc.collect()
        start = time.process_time()
        ctxlab.Pruner(spec)(messages)
        best = min(best, time.process_time() - start)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    cases = [("distill", "a minified line held twice, bytes", minified, 500_000)]
    cases += [(spec, "tool rounds", agent, 300) for spec in ("relevance", "distill", "mask", "window", "dedupe")]
    print(f"| Strategy | Input | Small | Ten times | Ratio, at most {LIMIT} |\n| --- | --- | --- | --- | --- |")
    for spec, label, build, size in cases:
        small, large = (seconds(spec, build(size * factor), repeats) for factor in (1, 10))
        print(f"| `{spec}` | {label}: {size:,} | {small:.3f} s | {large:.3f} s | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
