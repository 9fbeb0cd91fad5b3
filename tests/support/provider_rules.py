"""What providers refuse, judged on the request's own dicts. It shares no code with the repair step."""

import json


def openai_refusals(messages):
    problems = []
    for position, message in enumerate(messages):
        if message["role"] == "assistant":
            if not message.get("content") and not message.get("tool_calls"):
                problems.append(f"{position}: a reply with neither content nor calls")
            answered = []
            for later in messages[position + 1 :]:
                if later["role"] != "tool":
                    break
                answered.append(later["tool_call_id"])
            asked = [call["id"] for call in message.get("tool_calls") or []]
            if sorted(asked) != sorted(answered):
                problems.append(f"{position}: calls {asked} are answered by {answered}")
        elif message["role"] == "tool" and (
            position == 0 or messages[position - 1]["role"] not in ("tool", "assistant")
        ):
            problems.append(f"{position}: a result without a call")
    return problems


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def anthropic_refusals(messages):
    problems = []
    if messages and messages[0]["role"] != "user":
        problems.append("the first message is not the user's")
    asked = []
    for position, message in enumerate(messages):
        blocks = blocks_of(message)
        kinds = [block["type"] for block in blocks]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if message["role"] not in ("user", "assistant"):
            problems.append(f"{position}: the role {message['role']}")
        if sorted(answered) != sorted(asked):
            problems.append(f"{position}: calls {asked} are answered by {answered}")
        if kinds[: len(answered)] != ["tool_result"] * len(answered):
            problems.append(f"{position}: results do not come first")
        if set(kinds) <= {"thinking", "redacted_thinking"}:
            problems.append(f"{position}: empty, or thinking alone")
        for block in blocks:
            if block["type"] == "text" and not block["text"].strip():
                problems.append(f"{position}: an empty text block")
            if block["type"] == "thinking" and not block.get("signature"):
                problems.append(f"{position}: unsigned thinking")
            if block["type"] == "tool_use" and not isinstance(block["input"], dict):
                problems.append(f"{position}: input that is not an object")
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
    if asked:
        problems.append(f"the last calls {asked} have no results")
    return problems


def signature_over(messages):
    """A stand-in for a signature that binds everything before it."""
    return json.dumps(messages, sort_keys=True)


def broken_signatures(messages):
    return [
        position
        for position, message in enumerate(messages)
        for block in blocks_of(message)
        if block["type"] == "thinking" and block["signature"] != str(hash(signature_over(messages[:position])))
    ]


def responses_refusals(items):
    problems, waiting = [], {}
    for position, item in enumerate(items):
        kind, id = item.get("type") or "message", item.get("call_id") or item.get("id")
        following = items[position + 1] if position + 1 < len(items) else {"role": "user"}
        if kind == "reasoning" and (following.get("role", "assistant") != "assistant" or "output" in following):
            problems.append(f"{position}: reasoning without the item that followed it")
        if kind.endswith("_call") and item.get("call_id") and not item.get("async"):
            waiting[id] = kind.removesuffix("_call")
        elif kind.endswith("_output") and item.get("call_id", id) and kind != "program_output":
            called = waiting.pop(id, None)
            if called is None or not kind.startswith(called):
                problems.append(f"{position}: {kind} answers no such call")
    return problems + [f"the call {id} has no output" for id in waiting]
