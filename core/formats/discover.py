"""Where coding agents keep their logs. Nothing calls this unless the user asks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from ctxlab.core.formats.io import compression

EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def _places() -> Iterator[tuple[Path, str]]:
    """Yield each folder, with a pattern for the logs in it. opencode keeps a database, and has no such files."""
    home = Path.home()
    yield _folder("CLAUDE_CONFIG_DIR", home / ".claude"), "projects/**/*.jsonl"
    yield _folder("XDG_CONFIG_HOME", home / ".config") / "claude", "projects/**/*.jsonl"
    for sessions in ("sessions", "archived_sessions"):
        yield _folder("CODEX_HOME", home / ".codex"), f"{sessions}/**/rollout-*.jsonl"
    yield _folder("PI_CODING_AGENT_DIR", home / ".pi/agent"), "sessions/**/*.jsonl"
    yield home / ".factory", "sessions/**/*.jsonl"  # Droid
    yield home / ".cursor", "projects/*/agent-transcripts/**/*.jsonl"
    yield _folder("XDG_DATA_HOME", home / ".local/share"), "amp/threads/T-*.json"
    for pattern in ("*.jsonl", "*/events.jsonl"):
        yield _folder("COPILOT_HOME", home / ".copilot") / "session-state", pattern
    for kind in ("chats", "subagents"):
        yield home / ".qwen", f"projects/*/{kind}/**/*.jsonl"
    for pattern in ("sessions/**/*.messages.json", "tasks/*/api_conversation_history.json"):
        yield _folder("CLINE_DATA_DIR", home / ".cline/data"), pattern
    editors = [platformdirs.user_config_path(name, False, roaming=True) for name in EDITORS]
    for user in (editor / "User" for editor in (*editors, home / ".vscode-server/data")):
        yield user, "globalStorage/saoudrizwan.claude-dev/tasks/*/api_conversation_history.json"  # Cline
        for suffix in ("json", "jsonl"):  # Copilot
            yield user, f"workspaceStorage/*/chatSessions/*.{suffix}"
            yield user, f"globalStorage/emptyWindowChatSessions/*.{suffix}"
    for suffix in ("json", "jsonl"):
        yield _folder("GEMINI_CLI_HOME", home) / ".gemini", f"tmp/*/chats/**/*.{suffix}"


def find_logs() -> list[Path]:
    """Return the logs in the coding agents' usual folders, the newest first. No log is opened."""
    places = list(_places())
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
