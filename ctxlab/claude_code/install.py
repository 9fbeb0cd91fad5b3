"""Writes and removes the plug-in's folder. Claude Code loads it by itself, so none of its settings is touched."""

from __future__ import annotations

import json
import os
import shutil
import sys
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from ctxlab.core.errors import SpecError

MANIFEST = ".claude-plugin/plugin.json"
AUTHOR = {"name": "Context Lab"}


def plugin_folder() -> Path:
    """Where Claude Code looks for the plug-in."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser() / "skills" / "ctxlab"


def install(version: str, target: float, watched: Path) -> Path:
    """Write the plug-in, over any earlier install, and return its folder.

    Args:
        version: The version of Context Lab.
        target: The share of a conversation that a compaction keeps.
        watched: The folder that the dashboard follows.
    """
    folder = plugin_folder()
    _require_ours(folder)
    description = "Compacts the conversation with Context Lab, with no model call."
    # Without -P, Python would import from the working folder.
    command = [sys.executable, "-P", "-m", "ctxlab.claude_code.hook", str(target), str(watched)]
    written = {
        MANIFEST: json.dumps({"name": "ctxlab", "version": version, "description": description, "author": AUTHOR}),
        "hooks/settings.ts": f"export const COMMAND = {json.dumps(command)}\n",
        "hooks/register.ts": files("ctxlab.claude_code").joinpath("register.ts").read_text("utf-8"),
        "hooks/hooks.json": json.dumps({"modules": ["./register.ts"]}),
    }
    for name, text in written.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def uninstall() -> Path | None:
    """Remove the plug-in and return its folder, or None if it was not installed."""
    folder = plugin_folder()
    if not folder.exists():
        return None
    _require_ours(folder)
    shutil.rmtree(folder)
    return folder


def _require_ours(folder: Path) -> None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if json.loads((folder / MANIFEST).read_bytes())["author"] == AUTHOR:
            return
    if folder.exists() and any(folder.iterdir()):
        raise SpecError(f"{folder} holds something other than Context Lab's plug-in, so it was left alone.")
