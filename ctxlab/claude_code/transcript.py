"""Converts between the rows that Claude Code hands a plug-in and Anthropic's messages."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_text

NO_TEXT = "[attachment]"  # stands in for a prompt that is only an image, which goes back as it came


class Transcript:
    """The rows as messages, without thinking, which no longer holds once anything before it has changed.

    Claude Code attaches text to a tool result that its row does not show, such as a prompt typed during the turn or a
    folder's CLAUDE.md. That is lost with the row if the result is cut, so it is taken from `api` and pinned.

    Args:
        rows: Claude Code's `SessionMessage` list. A reply has a row for each block.
        api: The same conversation as it is sent to the model.
    """

    def __init__(self, rows: list[Record], api: list[Record]) -> None:
        self.messages: list[Record] = []
        self.pins: list[int] = []
        self._rows = rows
        self._prompts: dict[int, int] = {}  # the row of each prompt, by the `id` of its message
        self._results = {one["tool_use_id"]: n for n, row in enumerate(rows) for one in row.get("toolResults") or ()}
        self._attached_to: dict[int, int] = {}  # the row that carries each attached text, by the `id` of its message
        attached = dict(self._attached(api))
        for role, run in groupby(range(len(rows)), lambda number: rows[number]["role"]):
            if role == "assistant":
                self._add_reply([rows[number] for number in run])
            else:
                self._add_input(list(run), attached)

    def rows_of(self, messages: list[Record]) -> list[int | Record]:
        """Compacted messages as rows. An unchanged row is its index, so that Claude Code keeps all that it holds."""
        rows: list[int | Record] = []
        for message in messages:
            blocks = as_blocks(message["content"])
            if id(message) in self._prompts:
                rows.append(self._prompts[id(message)])
            elif self._attached_to.get(id(message), -1) not in rows:
                rows += [self._result_row(block) for block in _of_type(blocks, "tool_result")]
                calls = _of_type(blocks, "tool_use")
                uses = [{"tool_use_id": call["id"], "tool": call["name"], "input": call["input"]} for call in calls]
                if (text := _text(blocks)) or uses:
                    rows.append({"role": message["role"], "text": text, "toolUses": uses})
        return rows

    def _add_reply(self, rows: list[Record]) -> None:
        texts = [{"type": "text", "text": row["text"]} for row in rows if row["text"].strip()]
        uses = [use for row in rows for use in row["toolUses"]]
        calls = [{"type": "tool_use", "id": u["tool_use_id"], "name": u["tool"], "input": u["input"]} for u in uses]
        if texts or calls:
            self.messages.append({"role": "assistant", "content": texts + calls})

    def _add_input(self, numbers: list[int], attached: dict[int, str]) -> None:
        results = [
            {"type": "tool_result", "tool_use_id": one["tool_use_id"], "content": one["text"]}
            | ({"is_error": True} if one["isError"] else {})
            for number in numbers
            for one in self._rows[number].get("toolResults") or ()
        ]
        if results:
            self.messages.append({"role": "user", "content": results})
        for number in numbers:
            if not self._rows[number].get("toolResults"):
                self._prompts[self._pin(self._rows[number]["text"].strip() or NO_TEXT)] = number
            elif number in attached:
                self._attached_to[self._pin(attached[number])] = number

    def _pin(self, text: str) -> int:
        self.pins.append(len(self.messages))
        self.messages.append({"role": "user", "content": text})
        return id(self.messages[-1])

    def _attached(self, api: list[Record]) -> Iterator[tuple[int, str]]:
        """For each row of results, what the model was shown beside them that no row of its own holds."""
        prompts = {row["text"].strip() for row in self._rows if row["role"] == "user" and not row.get("toolResults")}
        for message in api:
            blocks = as_blocks(message["content"])
            results = [block for block in _of_type(blocks, "tool_result") if block["tool_use_id"] in self._results]
            for result in results:
                number = self._results[result["tool_use_id"]]
                shown, own = _text(as_blocks(result.get("content"))), self._result(result)["text"].strip()
                texts = [shown.partition(own)[2] if own else shown]
                if result is results[-1]:
                    texts += [
                        block["text"] for block in _of_type(blocks, "text") if block["text"].strip() not in prompts
                    ]
                if own not in shown and "<system-reminder>" in shown:
                    texts[0] = shown[shown.index("<system-reminder>") :]
                if text := "\n\n".join(texts).strip():
                    yield number, text

    def _result(self, block: Record) -> Record:
        results: list[Record] = self._rows[self._results[block["tool_use_id"]]]["toolResults"]
        return next(one for one in results if one["tool_use_id"] == block["tool_use_id"])

    def _result_row(self, block: Record) -> int | Record:
        id, text = block["tool_use_id"], _text(as_blocks(block.get("content")))
        alone = id in self._results and len(self._rows[self._results[id]]["toolResults"]) == 1
        if alone and text == self._result(block)["text"]:
            return self._results[id]
        result = {"tool_use_id": id, "text": text, "isError": bool(block.get("is_error"))}
        return {"role": "user", "text": "", "toolUses": [], "toolResults": [result]}


def _of_type(blocks: Any, kind: str) -> list[Record]:
    return [block for block in as_list(blocks) if as_dict(block).get("type") == kind]


def _text(blocks: Any) -> str:
    texts = (block if isinstance(block, str) else as_text(as_dict(block).get("text")) for block in blocks)
    return "\n".join(filter(None, texts))
