"""The real Claude Code works through one scripted session: directly, through the proxy and with the plug-in.

    npm install --prefix DIR @anthropic-ai/claude-code@2.1.358
    unshare --net --map-root-user sh -c 'ip link set lo up && python -m benchmarks.claude_code DIR'

The provider is a stand-in that keeps a prefix cache and checks signatures. The pause is real, so it takes ten minutes.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import ctxlab
from benchmarks import claude_code_client as client
from benchmarks.claude_code_script import Script
from benchmarks.common import print_table
from ctxlab.core.billing.ledger import ledger
from ctxlab.core.billing.prices import Pricing
from tests.support.proxy import proxy_command, sessions_in
from tests.support.signing_provider import SigningProvider

ROUTES = ("Direct", "Proxy", "Plug-in")
PAUSE_SECONDS = 330  # the cache lasts 300


class Run(NamedTuple):
    usd: float  # by Claude Code's own meter
    provider: SigningProvider
    home: Path


def run(route: str, program: Path, home: Path, headless: bool) -> Run:
    (home / "work").mkdir(parents=True)
    script, start = Script(home / "work"), client.headless if headless else client.interactive
    if route == "Plug-in":
        command = [sys.executable, "-m", "ctxlab", "claude-code", "install", "--db", str(home / "store.db")]
        settings = os.environ | {"CLAUDE_CONFIG_DIR": str(home / ".claude")}
        subprocess.run(command, env=settings, check=True, capture_output=True)

    def work(ask: client.Ask, *rounds: int, subagent: bool = False) -> None:
        for count in rounds:
            script.begin(count, subagent)
            ask(f"Review the next modules, in {count} steps. Change no file.")

    with SigningProvider(script) as provider:
        proxy = proxy_command(provider.url, "--prune", "distill", "--record-to", home / "journals")
        with proxy if route == "Proxy" else nullcontext(provider) as server:
            with start(program, home, server.url, "--session-id", client.SESSION) as ask:
                work(ask, 14, 12)
                work(ask, 8, subagent=True)
                time.sleep(PAUSE_SECONDS)
                work(ask, 10, 8)
                ask("/compact")
                work(ask, 6)
            with start(program, home, server.url, "--resume", client.SESSION) as ask:
                work(ask, 6)
    assert "could not" not in getattr(server, "said", ""), server.said
    *_, meter = (record for record in client.records_in(home) if record["type"] == "cost-state")
    return Run(meter["totalCostUSD"], provider, home)


def reported_saving(done: Run, route: str, pricing: Pricing) -> float:
    """The dollars that Cost shows as saved."""
    sessions = sessions_in(done.home / "journals") if route == "Proxy" else ctxlab.load(client.log_of(done.home))
    return sum(ledger(session, pricing).pruning_saved_usd or 0.0 for session in sessions)


def forecast_saving(direct: Run) -> float:
    """The dollars that `compare` expects `distill` to save, from the direct run's logs."""
    logs = (direct.home / ".claude" / "projects").rglob("*.jsonl")
    summaries = [ctxlab.replay(session, "distill").summary for log in logs for session in ctxlab.load(log)]
    return sum(summary.unpruned_cost_usd - summary.cost_usd for summary in summaries)  # the script never reads again


def report(runs: dict[str, Run]) -> None:
    direct, rows = runs["Direct"], []
    for route, done in runs.items():
        prompts = [
            sum(count for name, count in usage.items() if "input_tokens" in name) for usage in done.provider.usages
        ]
        row = [route, len(prompts), len(done.provider.refused), f"{max(prompts):,}", f"${done.usd:.2f}", "", "", ""]
        if done is not direct:
            saved = reported_saving(done, route, Pricing())
            row[5:7] = f"{1 - done.usd / direct.usd:.1%}", f"{saved / (done.usd + saved):.1%}"
        if route == "Proxy":
            row[7] = f"{forecast_saving(direct) / direct.usd:.1%}"
        rows.append(row)
    print_table(
        ("Route", "Requests", "Refused", "Largest prompt", "Its meter", "Saved", "We report", "We forecast"), rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", type=Path, help="the folder that npm installed into")
    parser.add_argument("--headless", action="store_true", help="run it as its SDK does, not in a terminal")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the logs")
    options = parser.parse_args()
    client.require_loopback_only(__doc__)
    program = client.program_in(options.packages.absolute())
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        folder = (options.keep or Path(scratch)).absolute()
        runs = pool.map(lambda route: run(route, program, folder / route, options.headless), ROUTES)
        report(dict(zip(ROUTES, runs, strict=True)))


if __name__ == "__main__":
    main()
