"""What a tool call did and how it went, in terms that hold for any agent.

Protection, `distill`, the trouble finder, the bill and Verify all ask here, so they cannot disagree.
"""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ctxlab.core.model import Message, ToolCall, ToolResult
from ctxlab.core.text.literals import decoded, unpacked

PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "filename", "file", "path")
COMMAND_KEYS = ("command", "cmd")
HEAD_CHARS = 2000  # how much of a command or an output is searched, at the end that matters
SUBJECT_CHARS = 400  # of a call's arguments: enough to say what it was about
MAX_FILES = 4

# "span" is a read of part of a file. The first pattern that matches decides.
_KIND_BY_NAME = {
    "edit": re.compile(r"edit|write(?!_stdin)|patch|replace|create|insert", re.IGNORECASE),
    "search": re.compile(r"grep|search", re.IGNORECASE),
    "list": re.compile(r"glob|^ls$|^list", re.IGNORECASE),
    "read": re.compile(r"(?<![a-z])(?:read|view|open|cat$)|get_?file", re.IGNORECASE),
}
_KIND_BY_COMMAND = {
    "edit": re.compile(r"sed -i|perl -\w*i|apply_patch|cat +(?:<< *\S+ *)?>|\.write(?:_text)?\(|\btee\b"),
    "diff": re.compile(r"\bgit (?:-\S+ (?:\S+ )?)?(?:diff|show)|pr diff"),
    "run": re.compile(
        r"(?<![\w/.-])(?:(?:py|vi)?test|jest|build|lint|vet|make|cargo|p?npm|npx|bun|mise|tsc|python3?|node|install)"
        r"(?![\w/.-])"
    ),
    "span": re.compile(r"""(?:^|&& |; |["'`])(?:sed -n|head|tail|nl) """, re.MULTILINE),
    "read": re.compile(r"""(?:^|&& |; |["'`])(?:cat|bat) """, re.MULTILINE),
    "search": re.compile(r"\b(?:grep|rg|ag)\b"),
    "list": re.compile(r"\b(?:ls|find|tree|git status|git log)\b"),
}
KINDS = (*_KIND_BY_COMMAND, "other")

_DELEGATES = re.compile(r"(?:sub_?|spawn_|wait_)?agent|(?:new_)?task(?:output)?", re.IGNORECASE)
_PRINTERS = ("cat", "bat", "head", "tail", "sed", "nl", "less", "more", "type", "get-content", "gc")
_MAY_PRINT = re.compile(rf"\b(?:{'|'.join(_PRINTERS)}) ", re.IGNORECASE)
_SHELLS = ("bash", "sh", "zsh")
_LOOKS_LIKE_FILE = re.compile(r"(?!-)[^\n]*\.[A-Za-z]\w{0,14}")
_PART_OF_FILE = ("offset", "limit", "view_range", "start_line", "startLine")
_PATCHES_FILE = re.compile(r"^\*\*\* (?:Update|Add) File: (.+)$", re.MULTILINE)
_FILE_NAME = re.compile(r"(?<![\w-])[\w-]{1,80}\.[a-z]{1,4}\b(?![.(\w])")
_FENCED = re.compile(r"```\w*\n(.*?)\n```", re.DOTALL)

# What Codex and mini-swe-agent put around a command's own output.
_WRAPPING = re.compile(
    r"(?:Command: .*?\n(?=Chunk ID: ))?(?:(?:Chunk ID: |Wall time|Process (?:exited|running) with |Exit code:? -?\d"
    r"|Original token count: |Total output lines: |Script (?:completed|failed))[^\n]*\n?)+(?:Output:\n)?"
    r"|\s*<returncode>-?\d+</returncode>\s*(?:<output>)?|<tool_use_error>|",
    re.DOTALL,
)
_STATUS_IN_WRAPPING = re.compile(r"(?:Process exited with code |Exit code:? |<returncode>)(-?\d+)")
_STATUS_IN_JSON = re.compile(r'"(?:exit_?code|returncode)": ?(-?\d+)')
_STATUS_AT_END = re.compile(r"Command (?:exited with|finished with exit) code (-?\d+)\]?\s*$")  # pi and OpenHands
_ERROR = re.compile(
    r"\s*(?:OBSERVATION:\s*)?(?:(?:\w*Error|ERROR|error|\w*Exception|fatal|FAILED|Failed)(?::| executing| to )"
    r"|Traceback \(most recent|<tool_use_error>|Script failed|apply_patch verification failed|\w+ failed:"
    r"|\[[^\n]{0,200}\] Result:\s*The tool execution failed"
    r"""|\{\s*["']error["']: ?["'{]|\{\s*"(?:success|ok)": ?false|The last command <command>"""
    r"|Please always provide EXACTLY ONE action|Your proposed edit has introduced new syntax error)"
)
_COMPLAINT = re.compile(r"^.*(?:error|fail|fatal|denied|not found|no such|cannot|undefined).*$", re.IGNORECASE | re.M)
# How test runners, compilers and linters report a failure. A pipe hides the exit status, so the words must tell.
_REPORTS_FAILURE = re.compile(
    r"\bFAIL(?:ED|URES?)?\b|\b[1-9]\d* (?:tests? )?(?:fail(?:ed|ing|ures?)?|errors?)\b|(?i:fail(?:ed|ures)[:=] ?[1-9])"
    r"|^\W*(?:not ok |panic: |Traceback \(|ERROR\b|npm ERR!|\(fail\)|[✗✕✖×❌] )"
    r"|\berror(?:\[\w+\]| TS\d+)?: |^\w+Error: "
)
_MAY_REPORT_FAILURE = re.compile(r"[Ff]ail|FAIL|[Ee]rror|ERR|not ok|panic|Traceback|[✗✕✖×❌]")
# How Claude Code, Codex, opencode, Gemini CLI, Cline and mini-swe-agent say that the user stopped a call.
_STOPPED = re.compile(
    r"\s*(?:<tool_use_error>|Error: |\[[^\n]{0,200}\] Result:\s*)?(?:The user (?:doesn't want to|rejected|denied)"
    r"|\[Request interrupted by user|(?:Wall time[^\n]*\n)?aborted by user|\[Operation Cancelled\]|User cancelled"
    r"|[^\n]{0,80}rejected by user|Command not executed\. The user rejected|Tool execution aborted)"
)
_ANSWERS_BY_STATUS = re.compile(r"(?:^|[|;&]\s*)(?:grep|rg|git grep|diff|cmp|test|which|pgrep|command -v) [^|;&]*$")


@dataclass(eq=False)
class Action:
    """A tool call, with its result where that is known."""

    call: ToolCall
    result: ToolResult = ToolResult("", "")  # noqa: RUF009 (it is immutable)

    @cached_property
    def arguments(self) -> dict[str, object]:
        found = decoded(self.call.arguments)
        return found if isinstance(found, dict) else {}

    @cached_property
    def command(self) -> str:
        """The shell command, or "" for a call that has none."""
        command = next((self.arguments[key] for key in COMMAND_KEYS if key in self.arguments), "")
        if isinstance(command, list):
            wrapped = len(command) == 3 and str(command[1]).startswith("-") and str(command[1]).endswith("c")
            return str(command[2]) if wrapped else shlex.join(map(str, command))  # as in ["bash", "-lc", ...]
        return str(command)

    @cached_property
    def subject(self) -> str:
        """The start of its arguments, as plain text."""
        return "\n".join(unpacked(self.call.arguments))[:SUBJECT_CHARS]

    @cached_property
    def kind(self) -> str:
        """One of `KINDS`."""
        name = "view" if self.command == "view" else self.call.name  # an editor tool whose command says what to do
        kind = next((kind for kind, pattern in _KIND_BY_NAME.items() if pattern.search(name)), None)
        if kind is None:
            command = self.command[:SUBJECT_CHARS] or self.subject
            return next((kind for kind, pattern in _KIND_BY_COMMAND.items() if pattern.search(command)), "other")
        return "span" if kind == "read" and any(key in self.arguments for key in _PART_OF_FILE) else kind

    @property
    def is_delegation(self) -> bool:
        """Whether it hands work to a subagent, or waits for one."""
        return _DELEGATES.fullmatch(self.call.name) is not None

    @property
    def is_file_read(self) -> bool:
        """Whether it calls a tool for reading files, as against a shell."""
        return _KIND_BY_NAME["read"].search(self.call.name) is not None

    @cached_property
    def path(self) -> str | None:
        """The file that an argument names. A `path` without a suffix is taken for a folder."""
        for key in PATH_KEYS:
            path = self.arguments.get(key)
            if isinstance(path, str) and path and (key != "path" or "." in base_name(path)):
                return path
        return None

    @cached_property
    def files_shown(self) -> list[str]:
        """The files whose text the result holds, whole or in part."""
        if self.path is None and self.command:
            return list(dict.fromkeys(_printed_files(self.command[:HEAD_CHARS])))
        if self.kind not in ("read", "span"):
            return []
        paths = [self.path] if self.path else self.arguments.get("paths")
        return [path for path in paths if isinstance(path, str)] if isinstance(paths, list) else []

    @cached_property
    def file(self) -> str | None:
        """The one file that it reads or writes, if there is just one."""
        files = {self.path} if self.path else {*self.files_shown, *_PATCHES_FILE.findall(self.call.arguments)}
        return files.pop() if len(files) == 1 else None

    @cached_property
    def file_names(self) -> tuple[str, ...]:
        """The first few files that it mentions, without their folders."""
        return tuple(dict.fromkeys(file_names_in(self.path or self.subject)))[:MAX_FILES]

    @cached_property
    def _wrapping(self) -> str:
        found = _WRAPPING.match(self.result.text)
        return found[0] if found else ""

    @cached_property
    def output(self) -> str:
        """The result, without what the agent wraps it in."""
        text = self.result.text[len(self._wrapping) :].strip()
        return text.removesuffix("</output>").removesuffix("</tool_use_error>").rstrip()

    @cached_property
    def exit_status(self) -> str | None:
        text = self.result.text
        found = _STATUS_IN_WRAPPING.search(self._wrapping) or _STATUS_AT_END.search(text[-60:])
        if found is None and text.startswith(("{", "Script completed")) and self.output.startswith("{"):
            found = _STATUS_IN_JSON.search(self.output)
        return found[1] if found else None

    @cached_property
    def stopped(self) -> bool:
        """Whether the user refused or interrupted it."""
        return _STOPPED.match(self.result.text) is not None

    @cached_property
    def failed(self) -> bool:
        """Whether its exit status, its error flag or its opening words say that the call failed."""
        if self.stopped:
            return False
        if (status := self.exit_status) is not None:
            is_answer = status == "1" and _ANSWERS_BY_STATUS.search(self.command[-HEAD_CHARS:])  # "no match"
            return status != "0" and not (is_answer and not _COMPLAINT.search(self.output[:HEAD_CHARS]))
        return self.result.is_error or _ERROR.match(self.result.text) is not None

    @cached_property
    def failure(self) -> str:
        """Why it failed, or else the last line in which a program reports a failure, or else ""."""
        if self.failed:
            return self.complaint or f"exit status {self.exit_status or 'unknown'}"
        ran = self.kind in ("run", "other") and _MAY_REPORT_FAILURE.search(self.output)
        lines = "\n".join(unpacked(self.output)).split("\n") if ran else []
        return next(filter(reports_failure, reversed(lines)), "")

    @property
    def complaint(self) -> str:
        """Why it failed. An output that opens with its error says so there; a program says so near its end."""
        if _ERROR.match(self.output) and not self.output.startswith("Traceback"):
            return self.output
        lines: list[str] = _COMPLAINT.findall(self.output[-HEAD_CHARS:])
        return ([line for line in lines if ": " in line] or lines or [self.output])[-1]


def reports_failure(line: str) -> bool:
    """Whether a line of a program's output says that a test, a build or a check failed."""
    return _MAY_REPORT_FAILURE.search(line) is not None and _REPORTS_FAILURE.search(line[:HEAD_CHARS]) is not None


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def file_names_in(text: str) -> list[str]:
    return _FILE_NAME.findall(text)


def call_in_text(reply: Message) -> ToolCall | None:
    """The call of an agent that gets its output as a user message, and may write its command in a code block."""
    if reply.calls:
        return reply.calls[0]
    prose, *function = reply.text.partition("<function=")
    closed = "".join(prose.rpartition("\n```")[:2])  # or each fence that is never closed would be read to the end
    written = ["".join(function)] if any(function) else _FENCED.findall(closed)
    return ToolCall("", "shell", json.dumps({"command": written[-1]})) if written else None


def _printed_files(command: str) -> Iterator[str]:
    """The files that a shell command hands to `cat` or a program like it, in any part of a list or a pipeline."""
    for words in _simple_commands(command) if _MAY_PRINT.search(command) else ():
        program = base_name(words[0]).lower()
        if program in _SHELLS and len(words) == 3:
            yield from _printed_files(words[2])
        elif program in _PRINTERS and not any(word.startswith("-i") for word in words):
            operands = [word for before, word in zip(["", *words], words, strict=False) if before != "2>"]
            if not {">", ">>", "<<"} & set(words):
                yield from filter(_LOOKS_LIKE_FILE.fullmatch, operands[1:])


def _simple_commands(command: str) -> Iterator[list[str]]:
    """The words of each command between `|`, `;`, `&&`, brackets and line ends, up to any quote that is not closed."""
    lexer = shlex.shlex(re.sub(r"\b2>&?", " '2>' ", command), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.escape = " \t\r", True, ""  # a backslash may be in a Windows path
    words: list[str] = []
    try:
        for word in lexer:
            if word.strip("();|&\n") or not word:
                words += [] if not words and word in ("then", "do", "else", "sudo") else [word]
            elif words:
                yield words
                words = []
    except ValueError:
        return
    if words:
        yield words
