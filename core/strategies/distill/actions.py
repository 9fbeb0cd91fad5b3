"""What a tool call did, in terms that hold for any agent."""

from __future__ import annotations

import re
from typing import NamedTuple

from ctxlab.core.model import Part, ToolCall, ToolResult
from ctxlab.core.pruning.plan import History
from ctxlab.core.text.literals import unpacked
from ctxlab.core.tool_calls import file_of

KINDS = ("read", "span", "search", "diff", "run", "list", "edit", "other", "old text", "new text", "other argument")
ASKED_LENGTH = 400  # characters of a call that say what it was about
MAX_FILES = 4

_BY_NAME = {
    "edit": re.compile(r"edit|write|patch|replace|create|insert", re.IGNORECASE),
    "search": re.compile(r"grep|search", re.IGNORECASE),
    "list": re.compile(r"glob|^ls$|^list", re.IGNORECASE),
    "read": re.compile(r"read|view|^open|^cat$", re.IGNORECASE),
}
_BY_COMMAND = {
    "edit": re.compile(r"sed -i|perl -\w*i|apply_patch|cat +(?:<<\S+ *)?>|cat +<< *\S+ *>|\.write(?:_text)?\(|\btee\b"),
    "diff": re.compile(r"\bgit (?:-\S+ (?:\S+ )?)?(?:diff|show)|pr diff"),
    "run": re.compile(r"\b(?:py)?test\b|\b(?:build|lint|vet|make|cargo|npm|pnpm|mise|tsc|python3?|node|install)\b"),
    "span": re.compile(r"(?:^|&& |; )(?:sed -n|head|tail|nl) ", re.MULTILINE),
    "read": re.compile(r"(?:^|&& |; )(?:cat|bat) ", re.MULTILINE),
    "search": re.compile(r"\b(?:grep|rg|ag)\b"),
    "list": re.compile(r"\b(?:ls|find|tree|git status|git log)\b"),
}
_PART_OF_FILE = re.compile(r'"(?:offset|limit|view_range|start_?line)"', re.IGNORECASE)
_FILE_NAME = re.compile(r"(?<![\w-])[\w-]{1,80}\.[a-z]{1,4}\b(?![.(\w])")
_FENCED = re.compile(r"```\w*\n")


class Action(NamedTuple):
    kind: str
    files: tuple[str, ...]  # by name, without their folders
    asked: str


def file_names(text: str) -> list[str]:
    return _FILE_NAME.findall(text)


def action_of(call: ToolCall) -> Action:
    asked = "\n".join(unpacked(call.arguments))[:ASKED_LENGTH]
    kind = next((kind for kind, pattern in _BY_NAME.items() if pattern.search(call.name)), None)
    if kind is None or "stdin" in call.name:
        return _command(asked)
    if kind == "read" and _PART_OF_FILE.search(call.arguments):
        kind = "span"
    return Action(kind, tuple(file_names(file_of(call) or asked)[:MAX_FILES]), asked)


def action_in(reply: str) -> Action:
    """Of an agent without tool calls, which ends its reply with a command in a code block."""
    blocks = _FENCED.split(reply, maxsplit=1)
    return _command(blocks[-1][:ASKED_LENGTH] if len(blocks) > 1 else reply[-ASKED_LENGTH:])


def action_behind(history: History, index: int, output: Part) -> Action:
    if not isinstance(output, ToolResult):
        return action_in(history.recording.messages[index - 1].text if index else "")
    origin = history.call_of(index, output.call_id)
    return action_of(origin[1]) if origin else Action("other", (), "")


def _command(command: str) -> Action:
    kind = next((kind for kind, pattern in _BY_COMMAND.items() if pattern.search(command)), "other")
    return Action(kind, tuple(dict.fromkeys(file_names(command)))[:MAX_FILES], command)
