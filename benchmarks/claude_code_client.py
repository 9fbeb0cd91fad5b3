"""Drives the real Claude Code, with a cleared environment, its own folders and a dummy key."""

from __future__ import annotations

import json
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SESSION = "5c21b7ed-0000-4000-8000-000000000001"


def require_loopback_only(usage: str | None) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit(f"This runs only in a network namespace that has nothing but loopback.\n\n{usage}")


def program_in(packages: Path) -> Path:
    """The binary that npm installed for this platform."""
    return next((packages / "node_modules" / "@anthropic-ai").glob("claude-code-*/claude"))


def environment(home: Path, url: str) -> dict[str, str]:
    (home / "tmp").mkdir(exist_ok=True)
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": url,
    }


@contextmanager
def claude_code(program: Path, home: Path, url: str, *arguments: str) -> Iterator[Callable[[str], dict[str, Any]]]:
    """Start it in `home / "work"`. The function sends one prompt, and returns Claude Code's record of the result."""
    streams = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    permissions = ["--permission-mode", "dontAsk", "--allowedTools", "Read,Agent,Bash(grep *)"]
    with subprocess.Popen(
        [program, *streams, *permissions, *arguments],
        cwd=home / "work",
        env=environment(home, url),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(prompt: str) -> dict[str, Any]:
            assert process.stdin and process.stdout
            message = {"type": "user", "message": {"role": "user", "content": prompt}}
            print(json.dumps(message), file=process.stdin, flush=True)
            result: dict[str, Any] = next(e for e in map(json.loads, process.stdout) if e["type"] == "result")
            assert not result["is_error"], result
            return result

        try:
            yield ask
            process.communicate(timeout=60)
        finally:
            process.kill()
