"""Where coding agents keep their logs. Nothing calls this unless the user asks."""

from __future__ import annotations

import os
from pathlib import Path

from ctxlab.core.formats.io import compression


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def find_logs() -> list[Path]:
    """The user's Claude Code, Codex and Gemini CLI logs, the newest first. No log is opened."""
    home = Path.home()
    claude = {_folder("CLAUDE_CONFIG_DIR", home / ".claude"), _folder("XDG_CONFIG_HOME", home / ".config") / "claude"}
    codex = _folder("CODEX_HOME", home / ".codex")
    gemini = _folder("GEMINI_CLI_HOME", home) / ".gemini"
    places = [(folder, "projects/**/*.jsonl") for folder in claude]
    places += [(codex, "sessions/**/rollout-*.jsonl"), (codex, "archived_sessions/**/rollout-*.jsonl")]
    places += [(gemini, "tmp/*/chats/**/*.json"), (gemini, "tmp/*/chats/**/*.jsonl")]
    places += [(folder, pattern + suffix) for folder, pattern in places for suffix in compression.SUFFIXES]
    changed = {}
    for folder, pattern in places:
        for path in folder.glob(pattern):
            try:
                if path.is_file() and (status := path.stat()).st_size:
                    changed[path.resolve()] = status.st_mtime
            except OSError:  # agents clear out old logs as they run
                continue
    return sorted(changed, key=lambda path: (-changed[path], path))
