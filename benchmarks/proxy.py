"""The proxy's delay, memory and records: `python -m benchmarks.proxy [delay] [streams] [memory] [kills]`.

Each server is a process of its own on loopback, and each request is a streamed one in Anthropic's format.
"""

from __future__ import annotations

import math
import random
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count, pairwise, product
from pathlib import Path
from statistics import mean, median, quantiles
from typing import Any

import msgspec
import psutil
from msgspec.structs import replace

import ctxlab
from benchmarks.common import print_table
from benchmarks.long_session import real_session
from benchmarks.proxy_servers import MODEL, scripted
from ctxlab.core.providers.anthropic import to_anthropic
from ctxlab.core.text.tokens import message_tokens
from tests.support.proxy import proxy_command

Messages = list[dict[str, Any]]

HISTORY_TOKENS = 100_000
TURNS, PASSES = 40, 5  # each turn counts with its best time, which other programs disturb least
THINK_SECONDS = 0.05  # between requests, so that none is timed while another server records the last
STREAMS, EVENT_SECONDS = 50, 0.2
CONVERSATIONS, ROUNDS, AT_ONCE = 1000, 10, 10
KILLS = 50


@contextmanager
def server(*arguments: str) -> Iterator[int]:
    command = [sys.executable, "-m", "benchmarks.proxy_servers", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield int(process.stdout.readline())
        finally:
            process.terminate()


@contextmanager
def proxy(upstream: int, *arguments: str) -> Iterator[Any]:
    with (
        tempfile.TemporaryDirectory() as folder,
        proxy_command(url(upstream), "--record-to", folder, *arguments) as running,
    ):
        yield running
        running.process.kill()  # spares it the replays with which it sums up


def url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def connect(port: int) -> HTTPConnection:
    return HTTPConnection("127.0.0.1", port, timeout=300)


def send(connection: HTTPConnection, messages: Messages, number: int = 0, pause: float = 0) -> list[float]:
    """The seconds after which each piece of the answer's body came."""
    body = msgspec.json.encode({"model": MODEL, "max_tokens": 1000, "stream": True, "messages": messages})
    headers = {"content-type": "application/json", "x-number": str(number), "x-pause": str(pause)}
    started, times = time.perf_counter(), []
    connection.request("POST", "/v1/messages", body, headers)
    response = connection.getresponse()
    assert response.status == 200, response.read()
    while response.read1():
        times.append(time.perf_counter() - started)
    return times


def long_histories() -> list[Messages]:
    """Successive requests of a real session, from the first that is over `HISTORY_TOKENS`."""
    session, tokens, histories = real_session(), 0, []
    for index, message in enumerate(session.messages):
        if message.is_reply and tokens >= HISTORY_TOKENS and len(histories) <= TURNS:
            histories.append(to_anthropic(replace(session, messages=session.messages[:index]))[1])
        tokens += message_tokens(message)
    return histories


def tool_round(number: int, lines: int) -> Messages:
    text = "".join(f"def step_{number}_{line}(value):\n    return value + {line}\n" for line in range(lines))
    result = {"type": "tool_result", "tool_use_id": f"toolu_{number}", "content": text}
    return [{"role": "assistant", "content": scripted(number)[0]["content"]}, {"role": "user", "content": [result]}]


def task(number: int) -> Messages:
    return [{"role": "user", "content": f"Find the fault that ticket {number} describes."}]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"


def delay(upstream: int) -> None:
    with ExitStack() as stack:
        ports = {
            "direct": upstream,
            "A bare forwarder": stack.enter_context(server(url(upstream))),
            "The proxy, recording": stack.enter_context(proxy(upstream)).port,
            "With `distill`": stack.enter_context(proxy(upstream, "--prune", "distill")).port,
        }
        connections = {name: connect(port) for name, port in ports.items()}
        times = {name: [math.inf] * (TURNS + 1) for name in ports}
        order, histories = random.Random(0), long_histories()
        for connection in connections.values():
            send(connection, task(0))
        for number, (turn, history) in product(range(PASSES), enumerate(histories)):
            for name in order.sample(list(ports), len(ports)):
                time.sleep(THINK_SECONDS)
                times[name][turn] = min(times[name][turn], send(connections[name], task(number) + history[1:])[0])
    direct = median(times.pop("direct"))
    added = {name: [seconds - direct for seconds in each] for name, each in times.items()}
    bare = added["A bare forwarder"][1:]
    print_table(
        ("Added to the first byte", "Median", "Ratio", "Mean", "95th percentile", "A history that it has not seen"),
        (
            (name, ms(median(rest)), f"{median(rest) / median(bare):.2f}", *map(ms, (mean(rest), p95(rest), first)))
            for name, (first, *rest) in added.items()
        ),
    )


def p95(values: list[float]) -> float:
    return quantiles(values, n=20)[-1]


def streams(upstream: int) -> None:
    """Fifty short conversations stream at once, while long histories that the proxy has not seen are pruned."""
    history, rows = long_histories()[0], []

    def stream(number: int) -> list[float]:
        return send(connect(port), task(number) + tool_round(number, 100), number, EVENT_SECONDS)

    def keep_pruning() -> list[float]:
        took = []
        while not done.is_set():
            took.append(send(connect(port), task(-len(took) - 1) + history[1:])[0])
        return took

    with server(url(upstream)) as bare, proxy(upstream, "--prune", "distill") as ours:
        for name, port, busy in (
            ("A bare forwarder", bare, False),
            ("With `distill`", ours.port, False),
            ("The same, while it prunes long histories", ours.port, True),
        ):
            done = threading.Event()
            send(connect(port), task(0) + tool_round(0, 100))
            with ThreadPoolExecutor(STREAMS + 1) as pool:
                long = pool.submit(keep_pruning) if busy else None
                time.sleep(THINK_SECONDS)
                each = list(pool.map(stream, range(1, STREAMS + 1)))
                done.set()
            late = [max(0, b - a - EVENT_SECONDS) for times in each for a, b in pairwise(times)]
            figures = median(times[0] for times in each), p95(late), max(times[-1] for times in each)
            rows.append((name, *map(ms, figures), ms(median(long.result())) if long else ""))
    print_table(
        (f"{STREAMS} streams", "First byte, median", "An event's lag, 95th percentile", "All done", "A long pruning"),
        rows,
    )


def memory(upstream: int) -> None:
    rows = []
    with proxy(upstream, "--prune", "distill") as running:
        connection, process, numbers = connect(running.port), psutil.Process(running.process.pid), count()
        for start in range(0, CONVERSATIONS, AT_ONCE):
            histories = [task(number) for number in range(start, start + AT_ONCE)]
            for history in histories * ROUNDS:
                send(connection, history, number := next(numbers))
                history += tool_round(number, 60)
            if (done := start + AT_ONCE) % (CONVERSATIONS // 5) == 0:
                rows.append((f"{done * ROUNDS:,}", f"{done:,}", f"{process.memory_info().rss / 2**20:.0f} MB"))
    print_table(("Requests", "Conversations", "Resident memory"), rows)


def kills(upstream: int, times: int = KILLS) -> None:
    """Four clients keep it writing long lines to one folder."""
    chance, numbers, answered = random.Random(0), count(), []
    histories: list[Messages] = [[], [], [], []]

    def talk(history: Messages) -> None:
        with suppress(OSError, HTTPException):
            connection = connect(running.port)
            while True:
                if not 0 < len(history) < 2 * ROUNDS:
                    history[:] = task(next(numbers))
                send(connection, history, number := next(numbers))
                answered.append(f"toolu_{number}")
                history += tool_round(number, 1000)

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        for _ in range(times):
            with proxy_command(url(upstream), "--record-to", folder) as running, ThreadPoolExecutor(4) as pool:
                send(connect(running.port), task(number := next(numbers)), number)
                talking = pool.map(talk, histories)
                time.sleep(chance.uniform(0, 0.4))
                running.process.kill()
                list(talking)
            ctxlab.load(folder)
        sessions = [session for path in Path(folder).glob("*.jsonl") for session in ctxlab.load(path)]
    read = {call.id for session in sessions for m in session.messages if m.usage for call in m.calls}
    figures = len(answered), len(read.intersection(answered)), len(warned)
    print_table(("Kills", "Calls answered", "Of those, recorded", "Warnings on opening"), [(times, *figures)])
    for warning in warned:
        print(warning.message)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (delay, streams, memory, kills)}
    with server() as port:
        for name in sys.argv[1:] or sections:
            sections[name](port)
