"""The time that the detector adds to a call, against contextdecay's: `python -m benchmarks.detector`.

The client is the real Anthropic SDK, talking to a loopback server. What a wrapper adds is the time of its call less
the time spent in the SDK's. Each wrapper runs in a new process, so that its first call finds no model loaded.
"""

from __future__ import annotations

import importlib
import json
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.common import print_table
from ctxlab.core.errors import import_extra
from ctxlab.sample_sessions import SAMPLES
from tests.support.provider_server import ProviderServer

CALLS = 100
# The model's own time. With none, embedding waits for the end; with some, it loads and runs alongside the calls.
REPLY_SECONDS = (0.0, 0.3)
REQUEST = {"model": "claude-haiku-4-5", "max_tokens": 1000}


def measure(package: str, reply_seconds: float) -> list[float]:
    """The seconds added to each call of one growing chat, with replies of about 100 words."""
    chat = json.loads(SAMPLES[0].path.read_text(encoding="utf-8"))["messages"]
    asked, replies = (
        [m["content"] for m in chat if m["role"] == role and m["content"]] for role in ("user", "assistant")
    )
    added, inner = [], 0.0
    with ProviderServer() as server, tempfile.TemporaryDirectory() as folder:
        client = server.anthropic()
        create = client.messages.create

        def timed(**arguments: Any) -> Any:
            nonlocal inner
            start = time.perf_counter()
            response = create(**arguments)
            time.sleep(reply_seconds)
            inner = time.perf_counter() - start
            return response

        client.messages.create = timed
        kind = importlib.import_module(package).ContextDecayDetector
        detector = kind(client, persist=str(Path(folder, "bench.decay")), explain=False)
        history: list[dict[str, str]] = []
        for turn in range(CALLS):
            server.say(reply := " ".join([f"Step {turn}.", *(replies * 2)[turn % len(replies) :][:3]]))
            history.append({"role": "user", "content": asked[turn % len(asked)]})
            start = time.perf_counter()
            detector.messages.create(**REQUEST, system=chat[0]["content"], messages=history)
            added.append(time.perf_counter() - start - inner)
            history.append({"role": "assistant", "content": reply})
        detector.decaycheck()
    return added


def main() -> None:
    import_extra("contextdecay", "bench")
    rows = []
    for reply_seconds in REPLY_SECONDS:
        medians = []
        for name, package in (("contextdecay 0.2.0", "contextdecay"), ("Context Lab", "ctxlab.detector")):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                added = pool.submit(measure, package, reply_seconds).result()
            medians.append(statistics.median(added))
            figures = added[0], medians[-1], statistics.quantiles(added, n=20)[-1]
            times = (f"{seconds * 1000:,.1f} ms" for seconds in figures)
            rows.append([f"{reply_seconds} s", name, *times, f"{medians[-1] / medians[0]:.2f}"])
    print_table(["A reply takes", "Wrapper", "First call", "Median", "95th percentile", "Ratio of medians"], rows)


if __name__ == "__main__":
    main()
