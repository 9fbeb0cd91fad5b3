"""Real clients through the proxy: the Vercel AI SDK, and Codex, which then resumes a log that we pruned.

    npm install --prefix DIR @openai/codex ai @ai-sdk/anthropic @ai-sdk/openai zod
    unshare --net --map-root-user sh -c 'ip link set lo up && python -m benchmarks.agents DIR'

The provider is a scripted stand-in that refuses invalid requests. Each client gets an empty home and no key.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ctxlab
from benchmarks.claude_code_client import require_loopback_only
from benchmarks.common import print_table
from tests.support.provider_server import Reply
from tests.support.proxy import MASK, proxy_command, sessions_in
from tests.support.strict_provider import StrictProvider, look, shelves_in

DONE = "All are full."
CODEX_CONFIG = """
approval_policy = "never"
sandbox_mode = "danger-full-access"  # its own sandbox cannot start inside a namespace; the commands are ours
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[otel]
exporter = "none"
metrics_exporter = "none"
[features]
apps = false
plugins = false
"""


def run(home: Path, *command: Any) -> str:
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "CODEX_API_KEY": "test", "DO_NOT_TRACK": "1"}
    done = subprocess.run(
        list(map(str, command)), cwd=home, env=environment, input="", capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def checked(name: str, provider: StrictProvider, journals: Path, said: str) -> tuple[object, ...]:
    """Each request held only the newest output, and the journal holds them all."""
    sent = [shelves_in(request) for request in provider.requests]
    (session,) = sessions_in(journals)
    recorded = shelves_in([result.text for message in session.messages for result in message.results])
    assert DONE in said and not provider.refused, (said, provider.refused)
    assert not session.compactions and len(session.turns) == len(sent)
    assert (sent, recorded) == (["", "A", "B", "C", "D"], "ABCD"), (sent, recorded)
    return name, len(sent), len(provider.refused), ", ".join(filter(None, sent)), recorded


def vercel(packages: Path, home: Path, api: str) -> tuple[object, ...]:
    (home / "node_modules").symlink_to(packages / "node_modules")
    script = shutil.copy(Path(__file__).with_suffix(".mjs"), home)
    with StrictProvider() as provider:
        provider.say(*(Reply(f"Now {shelf}.", ("look", {"shelf": shelf})) for shelf in "ABCD"), DONE)
        with proxy_command(provider.url, "--prune", MASK, "--record-to", home / "journals") as proxy:
            said = run(home, "node", script, api, f"{proxy.url}/v1")
        return checked(f"Vercel AI SDK, {api}", provider, home / "journals", said)


def codex(packages: Path, home: Path) -> list[tuple[object, ...]]:
    def ask(url: str, *arguments: str) -> str:
        program = packages / "node_modules" / ".bin" / "codex"
        return run(home, program, "-c", f"openai_base_url={url}/v1", "exec", "--skip-git-repo-check", *arguments)

    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(CODEX_CONFIG)
    for shelf in "ABCD":
        (home / shelf).write_text(look(shelf))
    with StrictProvider() as provider:
        provider.say(*(Reply(f"Now {shelf}.", ("exec_command", {"cmd": f"cat {shelf}"})) for shelf in "ABCD"), DONE)
        with proxy_command(provider.url, "--prune", MASK, "--record-to", home / "journals") as proxy:
            said = ask(proxy.url, "Check the shelves.")
        task = checked("Codex", provider, home / "journals", said)

    (log,) = (home / ".codex" / "sessions").rglob("rollout-*.jsonl")
    (session,) = ctxlab.load(log)
    command = [sys.executable, "-m", "ctxlab", "prune", log, "-s", MASK, "--fork", "--db", home / "db"]
    subprocess.run(command, check=True)
    (log,) = set(log.parent.glob("*.jsonl")) - {log}
    with StrictProvider() as provider:
        provider.say("Still full.")
        with proxy_command(provider.url, "--no-record") as proxy:
            said = ask(proxy.url, "resume", log.stem[-36:], "And now?")
        (request,) = provider.requests
        assert "Still full." in said and not provider.refused, (said, provider.refused)
        assert shelves_in(request) == "D" and all(text in json.dumps(request) for text in ("Check the shelves.", DONE))
    assert len(ctxlab.load(log)[0].turns) == len(session.turns) + 1
    return [task, ("Codex, resuming the pruned log", 1, len(provider.refused), shelves_in(request), "")]


def main(packages: Path) -> None:
    require_loopback_only(__doc__)
    rows = []
    for api in ("anthropic", "chat", "responses"):
        with tempfile.TemporaryDirectory() as home:
            rows.append(vercel(packages, Path(home), api))
    with tempfile.TemporaryDirectory() as home:
        rows += codex(packages, Path(home))
    print_table(("Client", "Requests", "Refused", "Outputs sent whole", "Outputs recorded"), rows)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else ".").absolute())
