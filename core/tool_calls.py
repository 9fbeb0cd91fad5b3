"""What a tool call is about."""

from __future__ import annotations

import re

from ctxlab.core.model import ToolCall
from ctxlab.core.text.literals import decoded

PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "filename", "path")
COMMAND_KEYS = ("command", "cmd")
MAX_COMMAND = 500  # characters; a longer one does more than show a file
_FILE = r"[\w./~@+-]*\w\.\w{1,8}"
_SHOWS_FILE = re.compile(rf"(?:cat|sed -n|head|tail|nl|bat) (?:[^|;&<>\n]* )?[\"']?({_FILE})[\"']?\s*(?:\||$)")
_PATCHES_FILE = re.compile(r"^\*\*\* (?:Update|Add) File: (.+)$", re.MULTILINE)


def file_of(call: ToolCall) -> str | None:
    """The one file that a call reads or writes, if its arguments say so."""
    arguments = decoded(call.arguments)
    if not isinstance(arguments, dict):
        patched = set(_PATCHES_FILE.findall(call.arguments))
        return patched.pop() if len(patched) == 1 else None
    for key in PATH_KEYS:
        path = arguments.get(key)
        if isinstance(path, str) and path and (key != "path" or "." in path.rpartition("/")[2][1:]):  # not a folder
            return path
    for key in COMMAND_KEYS:
        command = arguments.get(key)
        command = command[-1] if isinstance(command, list) and command else command  # as in ["bash", "-lc", ...]
        if isinstance(command, str) and len(command) <= MAX_COMMAND and (shown := _SHOWS_FILE.match(command)):
            return shown[1]
    return None
