"""An agent's attempts in order, whether it calls tools or writes commands in its text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxlab.core.model import Message, ToolResult
from ctxlab.core.rounds import Rounds
from ctxlab.core.tool_calls import HEAD_CHARS, Action, base_name, call_in_text
from ctxlab.core.trouble.finding import excerpt

PATH_STEPS = 3  # of a file in evidence; the ones before are the same for a whole session
STATUS_CHARS = 200  # a longer output says more than that a job is not done

_REWORDED = ("description", "explanation")
_WAITS = re.compile(r"\bsleep\b|--watch\b|\bwrite_stdin\b|\bgh (?:pr checks|run (?:view|list|watch))")
_WAITING_TOOL = re.compile(r"wait|poll|sleep|stdin|(?:task|bash)_?output|list_agents", re.IGNORECASE)
_PENDING = re.compile(r"\b(?:pending|running|queued|in.progress|not ready)\b", re.IGNORECASE)
_DURATION = re.compile(r"\b\d+(?:\.\d+)? ?(?:m?s|seconds)\b|0x[0-9a-f]{6,}")


@dataclass(eq=False, kw_only=True)
class Attempt(Action):
    """An action, with its place in the session."""

    reply: int  # the index of the message with the call
    answer: int  # and of that with the result
    prompts: int  # how many messages had been typed by then

    @property
    def file_name(self) -> str:
        return base_name(self.file or "")

    @cached_property
    def request(self) -> str:
        """The call, without what a model words anew each time, and whatever the order and spacing of its JSON."""
        given = {name: value for name, value in self.arguments.items() if name not in _REWORDED}
        return f"{self.call.name} {json.dumps(given, sort_keys=True) if given else self.call.arguments}"

    @cached_property
    def outcome(self) -> tuple[str, str]:
        """Equal for two actions that did the same and got the same."""
        return self.request, _DURATION.sub("", self.output)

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
        return f"{self.label} → {excerpt(self.complaint if self.failed else self.output) or '(no output)'}"


def actions_of(messages: Sequence[Message]) -> Iterator[Attempt]:
    """Every call of the model's that got an answer, in the order of the answers."""
    rounds, prompts = Rounds(messages), 0
    for index, message in enumerate(messages):
        prompts += message.typed
        askers = {link.call_id: link.call for link in rounds.origins.get(index, ())}
        for result in message.results:
            if (reply := askers.get(result.call_id)) is not None and messages[reply].is_reply:
                call = next(call for call in messages[reply].calls if call.id == result.call_id)
                yield Attempt(call, result, reply=reply, answer=index, prompts=prompts)
        is_text_output = message.author == "tool" and not message.results and index and messages[index - 1].is_reply
        if is_text_output and (written := call_in_text(messages[index - 1])):
            yield Attempt(written, ToolResult("", message.text), reply=index - 1, answer=index, prompts=prompts)
