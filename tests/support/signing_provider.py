"""A stand-in for Anthropic's newest models: it keeps a prefix cache and checks signatures, with no code of ours."""

import hashlib
import json
import re
import time
from typing import NamedTuple

from tests.support.provider_rules import anthropic_refusals, blocks_of
from tests.support.provider_server import Handler, ProviderServer

LOOK_BACK = 20  # blocks before a cache mark at which a hit is looked for
MAX_MARKS = 4
DROP_BLOCK_BETA = "thinking-binding-controls-2026-08-01"


class Block(NamedTuple):
    content: dict
    prefix: str  # a hash of the request up to and with this block
    tokens: int  # likewise
    mark: dict | None


def tokens_of(block):
    text = json.dumps({key: value for key, value in block.items() if key != "signature"}).replace("\\n", "\n")
    return len(re.findall(r"[A-Za-z]{1,6}|\d{1,3}|[^\w\s]{1,2}|\n", text))


def blocks_in(body):
    """Everything that the model is shown, in order."""
    system = [b for b in blocks_of({"content": body.get("system") or []}) if "billing-header" not in b["text"][:30]]
    shown = [("tool", tool) for tool in body.get("tools", [])] + [("system", block) for block in system]
    shown += [(message["role"], block) for message in body["messages"] for block in blocks_of(message)]
    digest, tokens = hashlib.sha256(), 0
    for role, block in shown:
        bare = {key: value for key, value in block.items() if key != "cache_control"}
        digest.update(json.dumps([role, bare], sort_keys=True).encode())
        tokens += tokens_of(bare)
        yield Block(bare, digest.hexdigest(), tokens, block.get("cache_control"))


class _Signing(Handler):
    def answer(self, body):
        server, blocks = self.server, list(blocks_in(body))
        if server.statuses and (status := server.statuses.pop(0)) != 200:
            return self.refuse(status, "scripted failure")
        if problems := server.problems(body, blocks, self.headers.get("anthropic-beta", "")):
            server.refused.append(problems)
            return self.refuse(400, "; ".join(problems))
        if "count_tokens" in self.path:
            return self.send(200, "application/json", json.dumps({"input_tokens": blocks[-1].tokens}))
        message = server.reply(body, blocks, self.headers)
        if not body.get("stream"):
            return self.send(200, "application/json", json.dumps(message))
        events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(message))
        return self.send(200, "text/event-stream", "".join(events))

    def refuse(self, status, message):
        error = {"type": "invalid_request_error", "message": message}
        self.send(status, "application/json", json.dumps({"type": "error", "error": error}))


def _events(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            empty = {name: "" for name in block if name != "type"}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


class SigningProvider(ProviderServer):
    """`script` is given each request's body and headers, and returns the reply's blocks, with thinking unsigned."""

    def __init__(self, script, clock=time.time):
        super().__init__(_Signing)
        self.script, self.clock = script, clock
        self.refused, self.usages = [], []
        self.statuses = []  # of the next answers
        self.also_refuses = lambda body: []
        self._expiries = {}

    def problems(self, body, blocks, betas):
        problems = anthropic_refusals(_joined(body["messages"])) + self.also_refuses(body)
        if sum(bool(block.mark) for block in blocks) > MAX_MARKS:
            problems.append("too many cache marks")
        if binding := body.get("thinking", {}).get("block_binding"):
            if DROP_BLOCK_BETA not in betas:
                problems.append("block_binding needs its beta header")
            if binding["prefix_mismatch_behavior"] == "drop_block":
                return problems
        return problems + [
            f"block {index}: Invalid `signature` in `thinking` block"
            for index, block in enumerate(blocks)
            if block.content.get("type") == "thinking" and block.content["signature"][:64] != blocks[index - 1].prefix
        ]

    def reply(self, body, blocks, headers):
        with self._lock:
            self.requests.append(body)
            content = [
                block | {"signature": f"{blocks[-1].prefix}{len(self.requests)}"} if "thinking" in block else block
                for block in self.script(body, headers)
            ]
            self.usages.append(usage := self._bill(blocks) | {"output_tokens": sum(map(tokens_of, content))})
            head = {"id": f"msg_{len(self.requests):04}", "type": "message", "role": "assistant"}
        stop = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        return head | {"model": body["model"], "content": content, "stop_reason": stop, "usage": usage}

    def _bill(self, blocks):
        now = self.clock()
        marks = [index for index, block in enumerate(blocks) if block.mark]
        searched = [blocks[index] for mark in marks for index in range(max(0, mark - LOOK_BACK), mark + 1)]
        hits = [block for block in searched if self._expiries.get(block.prefix, -1) >= now]
        hour = any(blocks[mark].mark.get("ttl") == "1h" for mark in marks)
        for block in [*hits[-1:], *(blocks[mark] for mark in marks)]:
            self._expiries[block.prefix] = now + (3600 if hour else 300)
        read = max((block.tokens for block in hits), default=0)
        write = blocks[marks[-1]].tokens - read if marks else 0
        return {
            "input_tokens": blocks[-1].tokens - read - write,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": write,
            "cache_creation": {
                "ephemeral_1h_input_tokens": write * hour,
                "ephemeral_5m_input_tokens": write * (not hour),
            },
        }


def _joined(messages):
    """The API joins neighbouring messages of one role. System messages have no part in the pairing of calls."""
    joined = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"]:
            joined[-1]["content"] += blocks_of(message)
        elif message["role"] != "system":
            joined.append({"role": message["role"], "content": list(blocks_of(message))})
    return joined
