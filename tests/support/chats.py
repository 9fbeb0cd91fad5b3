"""Small chats for tests: builders, and Hypothesis strategies that include the faults of real recordings."""

import json

from hypothesis import strategies as st
from msgspec.structs import replace


def system(text="Be brief."):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def reply(text):
    return {"role": "assistant", "content": text}


def call(id, name="read", text=None, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": text, "tool_calls": [{"id": id, "type": "function", "function": function}]}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def bulk(number, lines=30):
    return "\n".join(f"line {line} of output {number} is some plain filler text" for line in range(lines))


def agent_run(rounds, lines=30, tool="read"):
    messages = [system(), user("Fix the failing build. Never touch production.")]
    for number in range(rounds):
        messages += [call(f"c{number}", tool, path=f"src/file_{number}.py"), result(f"c{number}", bulk(number, lines))]
    return [*messages, reply("Done.")]


class Summariser:
    def generate(self, prompt):
        return "Notes."


SPECS = [
    "window:budget=300",
    "window:budget=400,step=200",
    "mask:keep=1",
    "mask:keep=1,step=2,inputs=true",
    "apoptosis:half_life=2",
    "dedupe",
    "dedupe:keep=oldest",
    "truncate:max_tokens=20,scope=all",
    "relevance:budget=300,recent=1",
    "distill:batch=100,keep=1",
    "distill:budget=300",
    "memory:budget=300,embedding=false",
    "compact:target=0.3,keep=1",
    "mask:keep=1+memory:budget=200,embedding=false",
    "dedupe+window:budget=300",
    "apoptosis:half_life=3+mask:keep=1+window:budget=250",
    "window:budget=900+truncate:max_tokens=30+dedupe",
    "mask:keep=2+distill:batch=50,keep=0",
]

texts = st.sampled_from(
    [
        "ok",
        "order_id 4417 is late",
        "The API listens on port 8080. It logs to stdout.",
        "The API listens on port 9090.",
        "see src/app/main.py",
        "日本語のテキストです",
        "a pear \U0001f350",
        bulk(1, 4),
        bulk(2, 12),
        bulk(3, 25),
    ]
)


@st.composite
def conversations(draw, dialect):
    messages = [system()] if dialect == "openai" else []
    messages.append(user(draw(texts)))
    for number in range(draw(st.integers(0, 12))):
        kind = draw(st.sampled_from(["chat", "round", "round", "round", "empty", "orphan", "user"]))
        if kind == "chat":
            messages += [reply(draw(texts)), user(draw(texts))]
        elif kind == "empty":
            messages += [reply(""), user(draw(texts))]
        elif kind == "user":
            messages.append(user(draw(texts)))
        elif kind == "orphan":
            messages += _results(dialect, [("lost", draw(texts))], None)
        else:
            ids = [f"{draw(st.sampled_from(['same', f'c{number}']))}-{n}" for n in range(draw(st.integers(1, 3)))]
            messages.append(_calls(dialect, ids, draw(st.none() | texts), draw(texts), draw(st.booleans())))
            fault = draw(st.sampled_from([None, None, None, None, "unanswered", "late"]))
            if fault == "late":
                messages.append(user("wait"))
            answered = ids[1:] if fault == "unanswered" else ids
            messages += _results(dialect, [(id, draw(texts)) for id in answered], draw(st.none() | st.none() | texts))
    return messages


def _calls(dialect, ids, text, argument, thinks):
    if dialect == "openai":
        return {**call("", text=text), "tool_calls": [call(id, content=argument)["tool_calls"][0] for id in ids]}
    blocks = [{"type": "thinking", "thinking": "hm", "signature": "s"}] * thinks
    blocks += [{"type": "text", "text": text}] * bool(text)
    blocks += [{"type": "tool_use", "id": id, "name": "read", "input": {"content": argument}} for id in ids]
    return {"role": "assistant", "content": blocks}


def _results(dialect, pairs, text):
    if dialect == "openai":
        return [result(id, output) for id, output in pairs]
    blocks = [{"type": "tool_result", "tool_use_id": id, "content": output} for id, output in pairs]
    blocks += [{"type": "text", "text": text}] * bool(text)
    return [user(blocks)] if blocks else []


any_conversation = st.sampled_from(["openai", "anthropic"]).flatmap(
    lambda dialect: st.tuples(st.just(dialect), conversations(dialect))
)


def with_replies(session, **by_turn):
    turns = {index: number for number, index in enumerate(session.turns)}
    messages = [
        replace(message, **{name: value(turns[index]) for name, value in by_turn.items()})
        if index in turns
        else message
        for index, message in enumerate(session.messages)
    ]
    return replace(session, messages=tuple(messages))
