"""Recognises what an agent loads once and then relies on: skills, rules, and the summary of a compacted past."""

from __future__ import annotations

import re

from ctxlab.core.model import Message, ToolCall, ToolResult
from ctxlab.core.text.literals import decoded

MAX_READ_ARGUMENTS = 500  # characters; a call that only names a file is shorter

# Claude Code, opencode, Gemini CLI, Cline, Roo Code, Pydantic AI and Cursor
_LOADING_TOOL = re.compile(r"(?:(?:load|activate|use|read|get|invoke)_?)?skills?|fetch_(?:rules|instructions)", re.I)
_READING_TOOL = re.compile(r"read(?:_?(?:text_)?file)?|view(?:_file)?|open_file", re.I)
_RULES_FILE = (
    r"(?:\b(?:SKILL|AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md|\.(?:cursor|cline|windsurf)rules"
    r"|\.(?:cursor|claude)/rules/[\w./-]+)"
)
_NAMES_RULES = re.compile(rf"{_RULES_FILE}$")
_PRINTS_RULES = re.compile(rf"""(?:cat|head|sed -n|nl|Get-Content) [^|;&<>\n]*{_RULES_FILE}["']?$""")
_INJECTED = re.compile(
    r"\s*(?:Base directory for this skill:|# AGENTS\.md instructions|<(?:skill|user_instructions)>"
    r"|<system-reminder>\s*(?:As you answer the user's questions|The following skills)"
    r"|This session is being continued from a previous conversation"
    r"|Another language model started to solve this problem|The conversation history before this point was compacted)"
)
_UNCHANGED = re.compile(
    r"(?:<system-reminder>|\[)?\s*(?:Wasted call\W+)?(?:The )?file (?:is |has )?(?:unchanged|not changed) since", re.I
)
_PATH_KEYS = ("file_path", "path", "filePath", "absolute_path", "target_file")


def loads_rules(call: ToolCall) -> bool:
    """Whether the call's result is a skill, or a file of standing instructions."""
    if _LOADING_TOOL.fullmatch(call.name):
        return True
    if _READING_TOOL.fullmatch(call.name):
        return _NAMES_RULES.search(path_of(call) or "") is not None
    command = _argument(call, ("command", "cmd"))
    command = command[-1] if isinstance(command, list) and command else command  # after `bash -lc`
    return isinstance(command, str) and _PRINTS_RULES.match(command) is not None


def is_injected_rules(message: Message) -> bool:
    """Whether the agent put a skill, its rules or its summary of the past into this user message."""
    return message.role == "user" and _INJECTED.match(message.text) is not None


def says_unchanged(result: ToolResult) -> bool:
    """Whether it only refers the model to an earlier reading of the same file."""
    return _UNCHANGED.match(result.text) is not None


def path_read(call: ToolCall) -> str | None:
    return path_of(call) if _READING_TOOL.fullmatch(call.name) else None


def path_of(call: ToolCall) -> str | None:
    path = _argument(call, _PATH_KEYS)
    return path if isinstance(path, str) else None


def _argument(call: ToolCall, keys: tuple[str, ...]) -> object:
    arguments = decoded(call.arguments) if len(call.arguments) <= MAX_READ_ARGUMENTS else None
    return next((arguments[key] for key in keys if key in arguments), None) if isinstance(arguments, dict) else None
