"""The model's side of a scripted Claude Code session: it reads and searches Python's own standard library."""

from __future__ import annotations

import ast
import random
import shutil
import sysconfig
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Blocks = list[dict[str, Any]]

FILE_BYTES = range(14_000, 40_000)  # Claude Code reads a file of this size whole
SUMMARY_WORDS = 2700  # 15,000 characters, the median of its summaries in the public logs
THINKING_WORDS = 220
SUBAGENT_ROUNDS = 4


class Script:
    """`begin` queues the replies to one prompt. The replies never depend on what the request holds."""

    def __init__(self, work: Path) -> None:
        library = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
        self._files = deque(Path(shutil.copy(path, work)) for path in library if path.stat().st_size in FILE_BYTES)
        self._main: deque[Blocks] = deque()
        self._subagent: deque[Blocks] = deque()
        self._random, self._calls = random.Random(0), 0

    def begin(self, rounds: int, subagent: bool = False) -> None:
        if subagent:
            self._subagent.extend(self._rounds(SUBAGENT_ROUNDS))
            task = {"description": "Survey modules", "prompt": "Survey the next modules.", "run_in_background": False}
            self._main.append(self._call("Agent", task, self._files[0]))
        self._main.extend(self._rounds(rounds))

    def __call__(self, body: dict[str, Any], headers: Any) -> Blocks:
        if "create a detailed summary" in str(body["messages"][-2:]):
            return [{"type": "text", "text": f"<summary>{self._words(self._files[0], SUMMARY_WORDS)}</summary>"}]
        if "SUGGESTION MODE" in str(body["messages"][-2:]):  # it guesses the user's next prompt
            return [{"type": "text", "text": "Go on."}]
        queue = self._subagent if "x-claude-code-agent-id" in headers else self._main
        return queue.popleft() if queue and body.get("tools") else [{"type": "text", "text": "Nothing to add."}]

    def _rounds(self, count: int) -> Iterator[Blocks]:
        """Each file is read, and then one of its names is searched for."""
        for number in range(count):
            if number % 2 == 0:
                self._files.rotate(-1)
            path = self._files[0]
            names = [node.name for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.FunctionDef)]
            search = {"command": f"grep -n -m 12 -A 3 {self._random.choice(names or ['import'])} {path.name}"}
            yield self._call("Bash", search, path) if number % 2 else self._call("Read", {"file_path": str(path)}, path)
        yield [self._thinking(path), {"type": "text", "text": f"I have reviewed {path.name}. {self._words(path, 90)}"}]

    def _call(self, tool: str, arguments: dict[str, Any], path: Path) -> Blocks:
        self._calls += 1
        call = {"type": "tool_use", "id": f"toolu_{self._calls:04}", "name": tool, "input": arguments}
        return [self._thinking(path), {"type": "text", "text": f"Next I look at {path.name}."}, call]

    def _thinking(self, path: Path) -> dict[str, Any]:
        return {"type": "thinking", "thinking": self._words(path, THINKING_WORDS)}

    def _words(self, path: Path, count: int) -> str:
        words = [word for word in path.read_text("utf-8").split() if word.isalpha()]
        return " ".join(self._random.choices(words, k=count))
