"""A tool loop with OpenAI whose requests Context Lab prunes and records.

Set OPENAI_API_KEY and run `python examples/openai_agent.py`. To see the session as it happens, run
`ctxlab serve --watch chats` in a second terminal once the loop has begun.
"""

import json
from pathlib import Path

import openai

from ctxlab import ContextDecayDetector

MAX_TURNS = 10
SHELF = {"type": "object", "properties": {"shelf": {"type": "string"}}, "required": ["shelf"]}
TOOLS = [{"type": "function", "function": {"name": "list_stock", "description": "List a shelf.", "parameters": SHELF}}]


def list_stock(shelf: str) -> str:
    return "\n".join(f"{shelf}-{number:03}: {(number * 7 + len(shelf)) % 23} left" for number in range(1, 61))


Path("chats").mkdir(exist_ok=True)
client = ContextDecayDetector(openai.OpenAI(), persist="chats/stock-check.decay", prune="mask:keep=1,step=1")

history = [
    {"role": "system", "content": "You check a shop's stock. After each shelf, say which parts have run out."},
    {"role": "user", "content": "Check the shelves brakes, tyres and lights, one at a time."},
]
for _ in range(MAX_TURNS):
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=history, tools=TOOLS).choices[0].message
    if audit := client.last_audit:
        print(f"[sent {audit.tokens_after} of {audit.tokens_before} tokens] {reply.content or ''}")
    history.append(reply)
    if not reply.tool_calls:
        break
    for call in reply.tool_calls:
        result = list_stock(**json.loads(call.function.arguments))
        history.append({"role": "tool", "tool_call_id": call.id, "content": result})

print(client.decaycheck())
