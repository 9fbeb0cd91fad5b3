"""A small model-written transcript of every format, and builders for the lines of agents' logs."""

import json

from msgspec.structs import replace

from ctxlab.core import formats

TIME = "2025-03-01T10:00:00.000Z"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
ASK, OUTPUT, ANSWER = "What's in café.txt?", "espresso, 3 €", "One espresso."
ARGUMENTS = {"path": "café.txt"}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def document(value):
    return json.dumps(value, indent=2, ensure_ascii=False).encode()


def read_all(data, name="test", report=None):
    return list(formats.read_bytes(data if isinstance(data, bytes) else document(data), name, report))


def read_one(data, name="test", report=None):
    (session,) = read_all(data, name, report)
    return session


def values_in(data):
    """Every JSON value of a file, parsed without the product."""
    text, values = data.decode().strip(), []
    at, decoder = 0, json.JSONDecoder()
    while at < len(text):
        value, at = decoder.raw_decode(text, at)
        values.append(value)
        while text[at : at + 1].isspace():
            at += 1
    return values


def gist(session):
    return [
        (m.role, m.author, m.text, [c.name for c in m.calls], [r.text for r in m.results]) for m in session.messages
    ]


def pruned(session, drop=(), **texts):
    """The session without the messages at `drop`, and with the last part of message N saying `mN`."""
    messages = [
        m.with_parts([*m.parts[:-1], replace(m.parts[-1], text=texts[f"m{i}"])]) if f"m{i}" in texts else m
        for i, m in enumerate(session.messages)
        if i not in drop
    ]
    return replace(session, messages=tuple(messages))


def text(words, kind="text"):
    return {"type": kind, "text": words}


def use(id):
    return {"type": "tool_use", "id": id, "name": "read", "input": ARGUMENTS}


def result(id, output=OUTPUT):
    return {"type": "tool_result", "tool_use_id": id, "content": output}


def call(id):
    return {"id": id, "type": "function", "function": {"name": "read", "arguments": json.dumps(ARGUMENTS)}}


def claude_line(uuid, parent, kind, **fields):
    return {"uuid": uuid, "parentUuid": parent, "sessionId": "s1", "type": kind, "timestamp": TIME, **fields}


def claude_user(uuid, parent, content, **fields):
    return claude_line(uuid, parent, "user", message={"role": "user", "content": content}, **fields)


def claude_reply(uuid, parent, block, id=None, output=5, model="claude-sonnet-4-5", **fields):
    usage = {
        "input_tokens": 3,
        "cache_read_input_tokens": 90,
        "cache_creation_input_tokens": 7,
        "output_tokens": output,
    }
    message = {"id": id or f"msg_{uuid}", "role": "assistant", "model": model, "content": [block], "usage": usage}
    return claude_line(uuid, parent, "assistant", message=message, **fields)


def codex_line(kind, time=TIME, /, **payload):
    return {"timestamp": time, "type": kind, "payload": payload}


def said(role, words):
    return {
        "type": "message",
        "role": role,
        "content": [text(words, "output_text" if role == "assistant" else "input_text")],
    }


def codex_tokens(total, last, time=TIME):
    info = {
        "total_token_usage": {"input_tokens": total},
        "last_token_usage": {"input_tokens": last, "output_tokens": 5},
    }
    return codex_line("event_msg", time, type="token_count", info=info)


def pi_line(role, content, id=None, parent=None, **fields):
    tree = {"id": id, "parentId": parent} if id else {}
    return {"type": "message", **tree, "timestamp": TIME, "message": {"role": role, "content": content, **fields}}


def chatgpt_node(parent, role, words, time=None, recipient="all", **content):
    content = content or {"content_type": "text", "parts": [words]}
    message = {"author": {"role": role}, "create_time": time, "content": content, "recipient": recipient}
    return {"parent": parent, "message": message}


def otlp_span(id, parent, second, **attributes):
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    start = str((1_740_000_000 + second) * 10**9)
    return {"traceId": "t1", "spanId": id, "parentSpanId": parent, "startTimeUnixNano": start, "attributes": listed}


def generation(id, parent, second, given, returned, **fields):
    place = {"id": id, "traceId": "t1", "parentObservationId": parent, "startTime": f"2025-03-01T10:00:{second:02}Z"}
    return {**place, "type": "GENERATION", "input": given, "output": returned, **fields}


CHAT = [
    {"role": "user", "content": ASK},
    {"role": "assistant", "content": None, "tool_calls": [call("c1")]},
    {"role": "tool", "tool_call_id": "c1", "content": OUTPUT},
    {"role": "assistant", "content": ANSWER},
]
ANTHROPIC = [
    {"role": "user", "content": ASK},
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Look.", "signature": "sig"}, use("c1")]},
    {"role": "user", "content": [{**result("c1"), "cache_control": {"type": "ephemeral"}}]},
    {"role": "assistant", "content": [text(ANSWER)]},
]
ITEMS = [
    said("user", ASK),
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "secret"},
    {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "read", "arguments": json.dumps(ARGUMENTS)},
    {"type": "function_call_output", "call_id": "c1", "output": OUTPUT},
    {**said("assistant", ANSWER), "phase": "final_answer"},
]
CLAUDE_CODE = [
    {"type": "queue-operation", "sessionId": "s1", "content": ASK},
    claude_user("u1", None, ASK),
    claude_reply("a1", "u1", {"type": "thinking", "thinking": "", "signature": "sig"}, "m1"),
    claude_reply("a2", "a1", use("c1"), "m1"),
    claude_user("r1", "a2", [result("c1")], toolUseResult={"stdout": OUTPUT}),
    claude_line("h1", "r1", "attachment", attachment={"type": "hook_success"}),
    claude_reply("a3", "h1", text(ANSWER)),
]
CODEX = [
    codex_line("session_meta", id="s1"),
    codex_line("turn_context", model="gpt-5"),
    codex_line("event_msg", type="user_message", message=ASK),
    codex_line("event_msg", type="token_count", info=None),
    *(codex_line("response_item", **item) for item in ITEMS[:3]),
    codex_tokens(100, 100),
    codex_line("response_item", **ITEMS[3]),
    codex_tokens(100, 100),
    codex_line("response_item", **ITEMS[4]),
    codex_tokens(220, 120),
]
PI = [
    {"type": "session", "id": "s1", "cwd": "/", "timestamp": TIME},
    pi_line("user", [text(ASK)], "e1"),
    pi_line("assistant", [{"type": "toolCall", "id": "c1", "name": "read", "arguments": ARGUMENTS}], "e2", "e1"),
    pi_line("toolResult", [text(OUTPUT)], "e3", "e2", toolCallId="c1", details={"copy": OUTPUT}),
    pi_line("assistant", [text(ANSWER)], "e4", "e3", usage={"input": 3, "cacheRead": 90, "cacheWrite": 7, "output": 5}),
]
_RESPONSE = {"functionResponse": {"name": "read", "response": {"output": OUTPUT}}}
GEMINI_CLI = [
    {"sessionId": "s1", "projectHash": "p"},
    {"id": "g1", "type": "user", "content": [{"text": ASK}], "timestamp": TIME},
    {"id": "g2", "type": "gemini", "content": "", "tokens": {"input": 100, "cached": 90, "output": 5, "thoughts": 2}},
    {"$set": {"lastUpdated": TIME}},
    {
        "id": "g2",
        "type": "gemini",
        "content": "",
        "tokens": {"input": 100, "cached": 90, "output": 5, "thoughts": 2},
        "toolCalls": [{"id": "c1", "name": "read", "args": ARGUMENTS, "result": [_RESPONSE], "resultDisplay": OUTPUT}],
    },
    {"id": "g3", "type": "info", "content": "Saved."},
    {"id": "g4", "type": "gemini", "content": ANSWER},
]
_ACTION = {"tool_call_id": "c1", "model_response": {"id": "r1", "choices": [{"message": CHAT[1]}]}}
_VERCEL = {"toolCallId": "c1", "toolName": "read"}
_UI_TOOL = {"type": "tool-read", "toolCallId": "c1", "state": "output-available", "input": ARGUMENTS, "output": OUTPUT}

WITH_TOOLS = {
    "openai-chat": document({"model": "gpt-4o", "unknown": [1.5, None], "messages": CHAT}),
    "anthropic": document({"messages": ANTHROPIC, "max_tokens": 100}),
    "openai-responses": document({"object": "list", "data": ITEMS}),
    "claude-code": jsonl(*CLAUDE_CODE),
    "codex": jsonl(*CODEX),
    "pi": jsonl(*PI),
    "gemini-cli": jsonl(*GEMINI_CLI),
    "gemini": document(
        [
            {"role": "user", "parts": [{"text": ASK}]},
            {"role": "model", "parts": [{"functionCall": {"name": "read", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [_RESPONSE]},
            {"role": "model", "parts": [{"text": ANSWER}]},
        ]
    ),
    "bedrock": document(
        [
            {"role": "user", "content": [{"text": ASK}]},
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "read", "input": ARGUMENTS}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": OUTPUT}]}}]},
            {"role": "assistant", "content": [{"text": ANSWER}]},
        ]
    ),
    "vercel": document(
        [
            {"role": "user", "content": ASK},
            {"role": "assistant", "content": [{"type": "tool-call", **_VERCEL, "input": ARGUMENTS}]},
            {
                "role": "tool",
                "content": [{"type": "tool-result", **_VERCEL, "output": {"type": "text", "value": OUTPUT}}],
            },
            {"role": "assistant", "content": ANSWER},
        ]
    ),
    "vercel-ui": document(
        [
            {"id": "1", "role": "user", "parts": [{"type": "text", "text": ASK}]},
            {
                "id": "2",
                "role": "assistant",
                "parts": [_UI_TOOL, {"type": "step-start"}, {"type": "text", "text": ANSWER}],
            },
        ]
    ),
    "tau-bench": document([{"task_id": 1, "reward": 1.0, "info": {"actions": ["read"]}, "traj": CHAT, "trial": 0}]),
    "mini-swe-agent": document({"trajectory_format": "mini-swe-agent-1.1", "messages": [*CHAT, {"role": "exit"}]}),
    "swe-agent": document(
        {
            "trajectory": [],
            "history": [*CHAT[:2], {"role": "tool", "content": OUTPUT, "tool_call_ids": ["c1"]}, CHAT[3]],
        }
    ),
    "sharegpt": document(
        [
            {
                "tools": json.dumps([{"name": "read"}]),
                "conversations": [
                    {"from": "human", "value": ASK},
                    {"from": "function_call", "value": json.dumps({"name": "read", "arguments": ARGUMENTS})},
                    {"from": "observation", "value": OUTPUT},
                    {"from": "gpt", "value": ANSWER},
                ],
            }
        ]
    ),
    "langchain": document(
        [
            {"type": "human", "data": {"content": ASK}},
            {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "c1", "name": "read", "args": ARGUMENTS}]}},
            {"type": "tool", "data": {"content": OUTPUT, "tool_call_id": "c1"}},
            {"lc": 1, "type": "constructor", "id": ["langchain", "AIMessage"], "kwargs": {"content": ANSWER}},
        ]
    ),
    "chatgpt": document(
        {
            "title": "Café",
            "current_node": "n4",
            "mapping": {
                "root": {"parent": None, "message": None},
                "n0": chatgpt_node("root", "system", ""),
                "n1": chatgpt_node("n0", "user", ASK),
                "n2": chatgpt_node("n1", "assistant", None, recipient="read", content_type="code", text="café.txt"),
                "n3": chatgpt_node("n2", "tool", None, content_type="tether_browsing_display", result=OUTPUT),
                "n4": chatgpt_node("n3", "assistant", ANSWER),
            },
        }
    ),
    "claude-ai": document(
        {
            "uuid": "s1",
            "chat_messages": [
                {
                    "uuid": "m2",
                    "sender": "assistant",
                    "created_at": TIME,
                    "text": "",
                    "content": [use(None), result(None), text(ANSWER)],
                },
                {"uuid": "m1", "sender": "human", "created_at": TIME, "text": ASK},
            ],
        }
    ),
    "openhands": document(
        [
            {"id": 0, "source": "environment", "observation": "agent_state_changed", "content": ""},
            {"id": 1, "source": "user", "action": "message", "args": {"content": ASK}},
            {"id": 2, "source": "user", "observation": "null", "cause": 1, "content": ""},
            {"id": 3, "source": "agent", "action": "read", "args": ARGUMENTS, "tool_call_metadata": _ACTION},
            {"id": 4, "source": "agent", "observation": "read", "cause": 3, "content": OUTPUT},
            {"id": 5, "source": "agent", "action": "message", "args": {"content": ANSWER}},
        ]
    ),
    "atif": document(
        {
            "schema_version": "ATIF-v1.5",
            "steps": [
                {"step_id": 1, "source": "user", "message": ASK},
                {
                    "step_id": 2,
                    "source": "agent",
                    "tool_calls": [{"tool_call_id": "c1", "function_name": "read", "arguments": ARGUMENTS}],
                    "observation": {"results": [{"source_call_id": "c1", "content": OUTPUT}]},
                },
                {"step_id": 3, "source": "agent", "message": ANSWER},
            ],
        }
    ),
    "langfuse": document(
        {
            "trace": {"id": "t1"},
            "observations": [
                generation(
                    "g2", "g0", 3, json.dumps(CHAT[:3]), None, usageDetails={"input": 30, "input_cached_tokens": 90}
                ),
                generation("g0", None, 0, ASK, ANSWER),
                generation("g1", "g0", 1, CHAT[:1], CHAT[1], usageDetails={"input": 100, "output": 5}),
            ],
        }
    ),
    "otel": document(
        {
            "batches": [
                {
                    "scopeSpans": [
                        {
                            "spans": [
                                otlp_span("s0", "", 0, route="/chat"),
                                otlp_span(
                                    "s1",
                                    "s0",
                                    1,
                                    **{
                                        "gen_ai.prompt.0.role": "user",
                                        "gen_ai.prompt.0.content": ASK,
                                        "gen_ai.completion.0.tool_calls.0.id": "c1",
                                        "gen_ai.completion.0.tool_calls.0.name": "read",
                                    },
                                ),
                                otlp_span(
                                    "s2",
                                    "s0",
                                    2,
                                    **{
                                        "gen_ai.input.messages": json.dumps(CHAT[:3]),
                                        "gen_ai.output.messages": json.dumps(
                                            [{"role": "assistant", "parts": [{"type": "text", "content": ANSWER}]}]
                                        ),
                                    },
                                ),
                            ]
                        }
                    ]
                }
            ]
        }
    ),
}
"""Each tells the same story: a question, a call, its result and an answer."""

EXAMPLES = {
    **WITH_TOOLS,
    "text": f"User: {ASK}\nAssistant: {ANSWER}\n".encode(),
    "csv": f'role,content\nuser,{ASK}\nassistant,"{ANSWER}\nIt is {OUTPUT}."\n'.encode(),
    "chunks": document([{"text": OUTPUT, "date": "2025-03-01", "priority": 2}, {"page_content": ANSWER}, ASK]),
}


def texts(messages):
    return [message.text for message in messages]


def session_texts(session):
    return texts(session.messages)


def prompts(session):
    return [message.usage and message.usage.prompt for message in session.messages if message.is_reply]
