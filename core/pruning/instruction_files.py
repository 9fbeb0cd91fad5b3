"""Recognises what an agent loads once and then relies on: skills, rules, and the summary of a compacted past."""

from __future__ import annotations

import re

from ctxlab.core.model import Message, ToolResult
from ctxlab.core.tool_calls import Action

# Claude Code, opencode, Gemini CLI, Cline, Roo Code, Pydantic AI and Cursor
_LOADING_TOOL = re.compile(r"(?:(?:load|activate|use|read|get|invoke)_?)?skills?|fetch_(?:rules|instructions)", re.I)
_RULES_FILE = re.compile(
    r"(?<![\w-])(?:SKILL|AGENTS?|CLAUDE|GEMINI|QWEN|copilot-instructions)(?:\.local|\.override)?\.md"
    r"|\.(?:cursor|cline|windsurf)rules|\.(?:cursor|claude|windsurf|roo)[/\\]+rules[/\\]"
)
_INJECTED = re.compile(
    r"\s*(?:Base directory for this skill:|# AGENTS\.md instructions|<(?:skill|user_instructions)>"
    r"|<system-reminder>\s*(?:As you answer the user's questions|The following skills)"
    r"|This session is being continued from a previous conversation"
    r"|Another language model started to solve this problem|The conversation history before this point was compacted)"
)
_UNCHANGED = re.compile(
    r"(?:<system-reminder>|\[)?\s*(?:Wasted call\W+)?(?:The )?file (?:is |has )?(?:unchanged|not changed) since", re.I
)


def loads_rules(action: Action) -> bool:
    """Whether the call's result is a skill, or a file of standing instructions."""
    if _LOADING_TOOL.fullmatch(action.call.name):
        return True
    return _RULES_FILE.search(action.call.arguments) is not None and any(map(_RULES_FILE.search, action.files_shown))


def is_injected_rules(message: Message) -> bool:
    """Whether the agent put a skill, its rules or its summary of the past into this user message."""
    return message.role == "user" and _INJECTED.match(message.text) is not None


def says_unchanged(result: ToolResult) -> bool:
    """Whether it only refers the model to an earlier reading of the same file."""
    return _UNCHANGED.match(result.text) is not None
