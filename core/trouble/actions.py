"""What an agent did, and how it went, whether it calls tools or writes commands in its text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxlab.core.model import Message, ToolCall, ToolResult
from ctxlab.core.rounds import Rounds
from ctxlab.core.text.literals import decoded
from ctxlab.core.tool_calls import COMMAND_KEYS, file_of
from ctxlab.core.trouble.finding import excerpt

HEAD_CHARS = 2000  # of an output, at either end, where a complaint would be
PATH_STEPS = 3  # of a file in evidence; the ones before are the same for a whole session
STATUS_CHARS = 200  # a longer output says more than that a job is not done

_REWORDED = ("description", "explanation")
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
# How Claude Code, Codex, opencode, Gemini CLI, Cline and mini-swe-agent say that the user stopped a call.
_STOPPED = re.compile(
    r"\s*(?:<tool_use_error>|Error: |\[[^\n]{0,200}\] Result:\s*)?(?:The user (?:doesn't want to|rejected|denied)"
    r"|\[Request interrupted by user|(?:Wall time[^\n]*\n)?aborted by user|\[Operation Cancelled\]|User cancelled"
    r"|[^\n]{0,80}rejected by user|Command not executed\. The user rejected|Tool execution aborted)"
)
_ANSWERS_BY_STATUS = re.compile(r"(?:^|[|;&]\s*)(?:grep|rg|git grep|diff|cmp|test|which|pgrep|command -v) [^|;&]*$")
_WAITS = re.compile(r"\bsleep\b|--watch\b|\bwrite_stdin\b|\bgh (?:pr checks|run (?:view|list|watch))")
_WAITING_TOOL = re.compile(r"wait|poll|sleep|stdin|(?:task|bash)_?output|list_agents", re.IGNORECASE)
_PENDING = re.compile(r"\b(?:pending|running|queued|in.progress|not ready)\b", re.IGNORECASE)
_DURATION = re.compile(r"\b\d+(?:\.\d+)? ?(?:m?s|seconds)\b|0x[0-9a-f]{6,}")


@dataclass
class Action:
    call: ToolCall
    result: ToolResult
    reply: int  # the index of the message with the call
    answer: int  # and of that with the result
    prompts: int  # how many messages had been typed by then

    @cached_property
    def arguments(self) -> dict[str, object]:
        found = decoded(self.call.arguments)
        return found if isinstance(found, dict) else {}

    @cached_property
    def command(self) -> str:
        """The shell command, if it is one."""
        command = next((self.arguments[key] for key in COMMAND_KEYS if key in self.arguments), "")
        return str(command[-1] if isinstance(command, list) and command else command)

    @cached_property
    def file(self) -> str | None:
        return file_of(self.call)

    @property
    def file_name(self) -> str:
        return (self.file or "").replace("\\", "/").rpartition("/")[2]

    @cached_property
    def _wrapping(self) -> str:
        found = _WRAPPING.match(self.result.text)
        return found[0] if found else ""

    @cached_property
    def output(self) -> str:
        text = self.result.text[len(self._wrapping) :].strip()
        return text.removesuffix("</output>").removesuffix("</tool_use_error>").rstrip()

    @property
    def _exit_status(self) -> str | None:
        text = self.result.text
        found = _STATUS_IN_WRAPPING.search(self._wrapping) or _STATUS_AT_END.search(text[-60:])
        if found is None and text.startswith(("{", "Script completed")) and self.output.startswith("{"):
            found = _STATUS_IN_JSON.search(self.output)
        return found[1] if found else None

    @cached_property
    def request(self) -> str:
        """The call, without what a model words anew each time, and whatever the order and spacing of its JSON."""
        given = {name: value for name, value in self.arguments.items() if name not in _REWORDED}
        return f"{self.call.name} {json.dumps(given, sort_keys=True) if given else self.call.arguments}"

    @cached_property
    def outcome(self) -> tuple[str, str]:
        """Equal for two actions that did the same and got the same."""
        return self.request, _DURATION.sub("", self.output)

    @cached_property
    def stopped(self) -> bool:
        return _STOPPED.match(self.result.text) is not None

    @cached_property
    def failed(self) -> bool:
        if self.stopped:
            return False
        if (status := self._exit_status) is not None:
            is_answer = status == "1" and _ANSWERS_BY_STATUS.search(self.command[-HEAD_CHARS:])  # "no match"
            return status != "0" and not (is_answer and not _COMPLAINT.search(self.output[:HEAD_CHARS]))
        return self.result.is_error or _ERROR.match(self.result.text) is not None

    @property
    def waits(self) -> bool:
        """Whether it is meant to be repeated until something else has finished."""
        if not self.failed and len(self.output) < STATUS_CHARS and _PENDING.search(self.output):
            return True
        return bool(_WAITING_TOOL.search(self.call.name) or _WAITS.search(self.call.arguments[:HEAD_CHARS]))

    @property
    def label(self) -> str:
        if self.command or not self.file:
            return excerpt(f"{self.call.name}: {self.command or self.call.arguments}")
        path = "/".join(self.file.replace("\\", "/").split("/")[-PATH_STEPS:])
        rest = ", ".join(f"{name}={value}" for name, value in self.arguments.items() if value != self.file)
        return excerpt(f"{self.call.name}: {path}{f' ({rest})' if rest else ''}")

    @property
    def summary(self) -> str:
        """The call, and the line of its output that says most."""
        return f"{self.label} → {excerpt(self._complaint if self.failed else self.output) or '(no output)'}"

    @property
    def _complaint(self) -> str:
        """An output that opens with its error says it there. A program's comes late, but ahead of a bare "FAIL"."""
        if _ERROR.match(self.output) and not self.output.startswith("Traceback"):
            return self.output
        lines: list[str] = _COMPLAINT.findall(self.output[-HEAD_CHARS:])
        return ([line for line in lines if ": " in line] or lines or [self.output])[-1]


def actions_of(messages: Sequence[Message]) -> Iterator[Action]:
    """Every call of the model's that got an answer, in the order of the answers."""
    rounds, prompts = Rounds(messages), 0
    for index, message in enumerate(messages):
        prompts += message.typed
        askers = {link.call_id: link.call for link in rounds.origins.get(index, ())}
        for result in message.results:
            if (reply := askers.get(result.call_id)) is not None and messages[reply].is_reply:
                call = next(call for call in messages[reply].calls if call.id == result.call_id)
                yield Action(call, result, reply, index, prompts)
        is_text_output = message.author == "tool" and not message.results and index and messages[index - 1].is_reply
        if is_text_output and (call_in_text := _call_in(messages[index - 1])):
            yield Action(call_in_text, ToolResult("", message.text), index - 1, index, prompts)


def _call_in(reply: Message) -> ToolCall | None:
    if reply.calls:
        return reply.calls[0]
    prose, *function = reply.text.partition("<function=")
    closed = "".join(prose.rpartition("\n```")[:2])  # or each fence that is never closed would be read to the end
    written = ["".join(function)] if any(function) else _FENCED.findall(closed)
    return ToolCall("", "shell", json.dumps({"command": written[-1]})) if written else None
