"""The same story as in `transcripts.py`, in the formats of further agents and frameworks. All are model-written."""

import html
import json

from tests.support.transcripts import ANSWER, ARGUMENTS, ASK, CHAT, OUTPUT, TIME, document, jsonl, result, text, use

MS = 1_740_823_200_000
BLOCKS = [("user", [text(ASK)]), ("assistant", [use("c1")]), ("user", [result("c1")]), ("assistant", [text(ANSWER)])]


def opencode(id, role, *parts, **info):
    return {"info": {"id": id, "role": role, "time": {"created": MS}, **info}, "parts": list(parts)}


def event(kind, id, **data):
    return {"type": kind, "id": id, "timestamp": TIME, "data": data}


def qwen(number, kind, role, part, **fields):
    place = {"uuid": str(number), "parentUuid": str(number - 1), "sessionId": "s1"}
    return {**place, "type": kind, "message": {"role": role, "parts": [part]}, **fields}


def pydantic(kind, part_kind, usage=None, **part):
    return {"kind": kind, "parts": [{"part_kind": part_kind, **part}], "usage": usage}


def run(id, second, messages, reply, usage=None):
    outputs = {"choices": [{"message": reply}], "usage": usage}
    place = {"id": id, "trace_id": "t1", "start_time": f"2025-03-01T10:00:0{second}"}
    return {**place, "run_type": "llm", "inputs": {"messages": messages}, "outputs": outputs}


TOOL_PART = {"type": "tool", "callID": "c1", "tool": "read", "state": {"input": ARGUMENTS, "output": OUTPUT}}
CHAT_REQUEST = {
    "requestId": "r1",
    "message": {"text": ASK},
    "modelId": "copilot/gpt-5",
    "result": {
        "metadata": {
            "toolCallRounds": [
                {"response": "", "toolCalls": [{"id": "c1", "name": "read", "arguments": json.dumps(ARGUMENTS)}]},
                {"response": ANSWER},
            ],
            "toolCallResults": {"c1": {"content": [{"value": {"node": {"children": [{"text": OUTPUT}]}}}]}},
        }
    },
}
_ATTRIBUTES = (
    f'id="c1" name="read" arguments="{html.escape(json.dumps(ARGUMENTS))}" result="{html.escape(json.dumps(OUTPUT))}"'
)
_INSPECT_ANSWER = {"role": "assistant", "content": ANSWER}
_INSPECT_USAGE = {"input_tokens": 10, "output_tokens": 5, "input_tokens_cache_read": 80, "input_tokens_cache_write": 10}

# Where the format records usage, the answer's is a prompt of 100 with 80 read and 10 written, and an output of 5.
MORE = {
    "opencode": document(
        {
            "info": {"id": "s1"},
            "messages": [
                opencode("m1", "user", text(ASK)),
                opencode("m2", "assistant", {"type": "step-start"}, TOOL_PART),
                opencode(
                    "m3",
                    "assistant",
                    text(ANSWER),
                    tokens={"input": 10, "output": 5, "cache": {"read": 80, "write": 10}},
                ),
            ],
        }
    ),
    "cline": document(
        {
            "sessionId": "s1",
            "messages": [
                {
                    "role": role,
                    "content": content,
                    "ts": MS,
                    "metrics": {"inputTokens": 100, "outputTokens": 5, "cacheReadTokens": 80, "cacheWriteTokens": 10},
                }
                for role, content in BLOCKS
            ],
        }
    ),
    "amp": document(
        {
            "v": 1,
            "id": "T-1",
            "messages": [
                *({"role": role, "content": content} for role, content in BLOCKS[:2]),
                {"role": "user", "content": [{"toolUseID": "c1", "run": {"status": "done", "result": OUTPUT}}]},
                {
                    "role": "assistant",
                    "content": ANSWER,
                    "usage": {
                        "inputTokens": 10,
                        "outputTokens": 5,
                        "cacheReadInputTokens": 80,
                        "cacheCreationInputTokens": 10,
                    },
                },
            ],
        }
    ),
    "droid": jsonl(
        {"type": "session_start", "id": "s1"},
        *({"type": "message", "timestamp": TIME, "message": {"role": role, "content": one}} for role, one in BLOCKS),
    ),
    "cursor": jsonl(*({"role": role, "message": {"content": content}} for role, content in BLOCKS)),
    "qwen-code": jsonl(
        qwen(1, "user", "user", {"text": ASK}),
        qwen(2, "assistant", "model", {"functionCall": {"id": "c1", "name": "read", "args": ARGUMENTS}}),
        qwen(3, "tool_result", "user", {"functionResponse": {"id": "c1", "response": {"output": OUTPUT}}}),
        qwen(4, "assistant", "model", {"text": ANSWER}),
    ),
    "copilot": jsonl(
        event("session.start", "e0", sessionId="s1"),
        event("user.message", "e1", content=ASK),
        event("assistant.message", "e2", toolRequests=[{"toolCallId": "c1", "name": "read", "arguments": ARGUMENTS}]),
        event("tool.execution_complete", "e3", toolCallId="c1", success=True, result={"content": OUTPUT}),
        event("assistant.message", "e4", content=ANSWER),
        event("assistant.usage", "e5", inputTokens=100, outputTokens=5, cacheReadTokens=80, cacheWriteTokens=10),
    ),
    "copilot-chat": jsonl(
        {"kind": 0, "v": {"sessionId": "s1", "requests": [{"message": {"text": "Taken back."}}]}},
        {"kind": 2, "k": ["requests"], "i": 0, "v": [{**CHAT_REQUEST, "result": None}]},
        {"kind": 1, "k": ["requests", 0, "result"], "v": CHAT_REQUEST["result"]},
    ),
    "open-webui": document(
        {
            "history": {
                "currentId": "b",
                "messages": {
                    "a": {"role": "user", "content": ASK},
                    "b": {
                        "parentId": "a",
                        "role": "assistant",
                        "content": f'<details type="tool_calls" {_ATTRIBUTES}></details>\n{ANSWER}',
                    },
                },
            }
        }
    ),
    "inspect": document(
        {
            "id": 1,
            "epoch": 1,
            "messages": [
                {"role": "user", "content": ASK},
                {
                    "role": "assistant",
                    "content": "",
                    "tool_calls": [{"id": "c1", "function": "read", "arguments": ARGUMENTS}],
                },
                {"role": "tool", "tool_call_id": "c1", "content": "attachment://a1"},
                _INSPECT_ANSWER,
            ],
            "events": [
                {"event": "model", "output": {"choices": [{"message": _INSPECT_ANSWER}], "usage": _INSPECT_USAGE}}
            ],
            "attachments": {"a1": OUTPUT},
        }
    ),
    "pydantic-ai": document(
        [
            pydantic("request", "user-prompt", content=ASK),
            pydantic("response", "tool-call", tool_name="read", args=ARGUMENTS, tool_call_id="c1"),
            pydantic("request", "tool-return", tool_name="read", content=OUTPUT, tool_call_id="c1"),
            pydantic(
                "response",
                "text",
                {"input_tokens": 100, "output_tokens": 5, "cache_read_tokens": 80, "cache_write_tokens": 10},
                content=ANSWER,
            ),
        ]
    ),
    "langsmith": jsonl(
        run("r1", 1, CHAT[:1], CHAT[1]),
        run(
            "r2",
            2,
            CHAT[:3],
            CHAT[3],
            {"input_tokens": 100, "output_tokens": 5, "input_token_details": {"cache_read": 80, "cache_creation": 10}},
        ),
    ),
}
