"""Drives the real Claude Code, with a cleared environment, its own folders and a dummy key."""

from __future__ import annotations

import json
import os
import pty
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

Ask = Callable[[str], None]

SESSION = "5c21b7ed-0000-4000-8000-000000000001"
PERMISSIONS = ["--permission-mode", "dontAsk", "--allowedTools", "Read,Agent,Bash(grep *)"]
THINK_SECONDS = 4  # before and while a prompt is typed
PATIENCE_SECONDS = 180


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
        "PYTHONPATH": str(Path(__file__).parents[1]),  # the plug-in runs this checkout
        "TERM": "xterm",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": url,
    }


def log_of(home: Path) -> Path | None:
    return next((home / ".claude" / "projects").glob(f"*/{SESSION}.jsonl"), None)


def records_in(home: Path) -> list[dict[str, Any]]:
    log = log_of(home)
    return [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]] if log else []


@contextmanager
def headless(program: Path, home: Path, url: str, *arguments: str) -> Iterator[Ask]:
    """Start it as its SDK does, in `home / "work"`. The function sends one prompt and waits for the turn's end."""
    streams = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    command, pipe = [str(program), *streams, *PERMISSIONS, *arguments], subprocess.PIPE
    with subprocess.Popen(command, cwd=home / "work", env=environment(home, url), stdin=pipe, stdout=pipe) as process:

        def ask(prompt: str) -> None:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}).encode())
            process.stdin.write(b"\n")
            process.stdin.flush()
            result = next(event for event in map(json.loads, process.stdout) if event["type"] == "result")
            assert not result["is_error"], result

        try:
            yield ask
            process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            process.kill()


@contextmanager
def interactive(program: Path, home: Path, url: str, *arguments: str) -> Iterator[Ask]:
    """`headless`, but in a terminal. What it draws goes to `home / "screen"`."""
    if not (settings := home / ".claude.json").exists():
        trusted = {str(home / "work"): {"hasTrustDialogAccepted": True}}
        key = {"approved": ["dummy"], "rejected": []}
        settings.write_text(
            json.dumps({"hasCompletedOnboarding": True, "projects": trusted, "customApiKeyResponses": key})
        )
    terminal, inner = pty.openpty()

    def drain() -> None:
        with (home / "screen").open("ab", buffering=0) as screen, suppress(OSError):
            while drawn := os.read(terminal, 65536):
                screen.write(drawn)

    def type_in(text: str) -> None:
        time.sleep(THINK_SECONDS)
        os.write(terminal, text.encode())
        time.sleep(1)  # or the Enter is taken for part of a paste
        os.write(terminal, b"\r")

    def ask(prompt: str) -> None:
        def endings() -> int:
            ending = "compact_boundary" if prompt.startswith("/compact") else "turn_duration"
            return sum(record.get("subtype") == ending for record in records_in(home))

        deadline = time.time() + PATIENCE_SECONDS
        time.sleep(THINK_SECONDS)
        before = endings()
        type_in(prompt)
        while endings() == before:
            assert time.time() < deadline, f"No answer to {prompt!r}. See {home / 'screen'}."
            time.sleep(1)

    command, ends = [str(program), *PERMISSIONS, *arguments], dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    with subprocess.Popen(
        command, cwd=home / "work", env=environment(home, url), start_new_session=True, **ends
    ) as process:
        os.close(inner)
        threading.Thread(target=drain, daemon=True).start()
        try:
            yield ask
            type_in("/exit")
            process.wait(PATIENCE_SECONDS)
        finally:
            process.kill()
