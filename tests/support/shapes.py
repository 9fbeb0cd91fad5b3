"""One tool loop in the shape of each API that a `Pruner` takes."""

import json

from tests.support.chats import bulk, call, reply, result, user


def _anthropic(id, arguments, output):
    use = {"type": "tool_use", "id": id, "name": "read", "input": arguments}
    return [reply([use]), user([{"type": "tool_result", "tool_use_id": id, "content": output}])]


def _responses(id, arguments, output):
    return [
        {"type": "reasoning", "id": f"rs_{id}", "summary": [], "encrypted_content": "sealed"},
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": "read", "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": id, "output": output},
    ]


def _gemini(id, arguments, output):
    return [
        {"role": "model", "parts": [{"functionCall": {"name": "read", "args": arguments}, "thoughtSignature": "c2ln"}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "read", "response": {"output": output}}}]},
    ]


def _bedrock(id, arguments, output):
    use = {"toolUse": {"toolUseId": id, "name": "read", "input": arguments}}
    return [reply([use]), user([{"toolResult": {"toolUseId": id, "content": [{"text": output}]}}])]


def _vercel(id, arguments, output):
    named = {"toolCallId": id, "toolName": "read"}
    answer = {"type": "tool-result", **named, "output": {"type": "text", "value": output}}
    return [reply([{"type": "tool-call", **named, "input": arguments}]), {"role": "tool", "content": [answer]}]


def _vercel_ui(id, arguments, output):
    tool = {"type": "tool-read", "toolCallId": id, "state": "output-available", "input": arguments, "output": output}
    return [{"id": id, "role": "assistant", "parts": [{"type": "step-start"}, tool]}]


ROUNDS = {
    "openai": lambda id, arguments, output: [call(id, **arguments), result(id, output)],
    "anthropic": _anthropic,
    "responses": _responses,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "vercel": _vercel,
    "vercel-ui": _vercel_ui,
}


def typed(api, text):
    return {
        "gemini": {"role": "user", "parts": [{"text": text}]},
        "bedrock": user([{"text": text}]),
        "vercel-ui": {"id": text, "role": "user", "parts": [{"type": "text", "text": text}]},
    }.get(api, user(text))


def histories(api, rounds, task="Fix the build."):
    """The history before each call of a tool loop."""
    history = [typed(api, task)]
    for number in range(rounds):
        history = [*history, *ROUNDS[api](f"c{number}", {"path": f"file_{number}.py"}, bulk(number))]
        yield history
