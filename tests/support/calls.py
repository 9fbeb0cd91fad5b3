"""Every way to call each SDK, behind one signature, and helpers for reading what a detector recorded."""

import asyncio
import inspect
import json
from pathlib import Path

import pytest

from ctxlab.core.formats.reading import read
from tests.support.chats import user

DECAY_FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "decay"
SCRIPT = json.loads((DECAY_FIXTURES / "expected-scores.json").read_text())
CLAUDE = {"model": "claude-haiku-4-5-20251001", "max_tokens": 100}
SYSTEM = "You help with bicycles."


def recorded(path):
    return list(read(path))


def ask(client, history, text, **options):
    """One turn of a plain Anthropic chat, which is added to `history`."""
    history.append(user(text))
    response = client.messages.create(**CLAUDE, messages=history, **options)
    history.append({"role": "assistant", "content": response.content})
    return response


def client_for(server, api, asynchronous):
    if api == "gemini":
        pytest.importorskip("google.genai")
        return server.gemini()
    return (server.anthropic if api in ("anthropic", "beta") else server.openai)(asynchronous)


def start(client, api, form, asynchronous, history):
    """Make the call, and return just what the SDK's method does."""
    if api == "gemini":
        models = client.aio.models if asynchronous else client.models
        method = models.generate_content if form == "create" else models.generate_content_stream
        return method(model="gemini-2.5-flash", contents=history, config={"system_instruction": SYSTEM})
    if api == "chat":
        resource, sent = client.chat.completions, {"messages": [{"role": "system", "content": SYSTEM}, *history]}
    elif api == "responses":
        resource, sent = client.responses, {"instructions": SYSTEM, "input": history}
    else:
        resource = client.beta.messages if api == "beta" else client.messages
        sent = CLAUDE | {"system": SYSTEM, "messages": history}
    method = getattr(resource, {"manager": "stream", "parse": "parse"}.get(form, "create"))
    return method(**{"model": "gpt-4o"} | sent | ({"stream": True} if form == "stream" else {}))


async def call(client, api, form, asynchronous, history, stop_after=None):
    """What the method returned, and the events read from it. A stream is closed after `stop_after` of them."""
    result = start(client, api, form, asynchronous, history)
    result = await result if inspect.isawaitable(result) else result
    events = []
    if form in ("create", "parse"):
        return result, events
    stream = result
    if form == "manager":
        stream = await result.__aenter__() if asynchronous else result.__enter__()
    while len(events) != stop_after and (event := await anext(stream, None) if asynchronous else next(stream, None)):
        events.append(event)
    if form == "manager":
        await result.__aexit__(None, None, None) if asynchronous else result.__exit__(None, None, None)
    elif stop_after is not None and inspect.isawaitable(closing := (getattr(stream, "close", None) or stream.aclose)()):
        await closing
    return result, events


def run(*arguments, **options):
    return asyncio.run(call(*arguments, **options))


def said(api, text):
    return {"role": "user", "parts": [{"text": text}]} if api == "gemini" else user(text)


def tool_round(api, response, output):
    """The SDK's own objects for a reply that calls one tool, as apps send them back, and then the tool's result."""
    if api == "gemini":
        content = response.candidates[0].content
        result = {"name": content.parts[-1].function_call.name, "response": {"output": output}}
        return [content, {"role": "user", "parts": [{"function_response": result}]}]
    if api == "chat":
        message = response.choices[0].message
        return [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": output}]
    if api == "responses":
        return [
            *response.output,
            {"type": "function_call_output", "call_id": response.output[-1].call_id, "output": output},
        ]
    result = {"type": "tool_result", "tool_use_id": response.content[-1].id, "content": output}
    return [{"role": "assistant", "content": response.content}, user([result])]
