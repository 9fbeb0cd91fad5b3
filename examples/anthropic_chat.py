"""A streamed chat with Claude that Context Lab follows.

Set ANTHROPIC_API_KEY and run `python examples/anthropic_chat.py`. To see the session as it happens, run
`ctxlab serve --watch chats` in a second terminal once the chat has begun.
"""

from pathlib import Path

import anthropic

from ctxlab import ContextDecayDetector

SYSTEM = "You are the help desk of a bicycle shop. Answer in one or two sentences."
QUESTIONS = [
    "My bicycle's brakes squeal. Can you repair them?",
    "How often should the chain be replaced?",
    "What does a full service include?",
    "Unrelated: how do I make risotto?",
    "Which wine goes with it?",
    "And a dessert to follow?",
    "How long does that need in the fridge?",
]

Path("chats").mkdir(exist_ok=True)
client = ContextDecayDetector(
    anthropic.Anthropic(),
    persist="chats/bicycle-shop.decay",
    anchors={"opening hours": "When the shop is open, and how to book a visit."},
    on_drift=lambda report: print(f"\n[drift at turn {report.total_turns}] {report.onset}"),
)

history = []
for question in QUESTIONS:
    print(f"\n\n> {question}")
    history.append({"role": "user", "content": question})
    with client.messages.stream(model="claude-haiku-4-5", max_tokens=300, system=SYSTEM, messages=history) as stream:
        for text in stream.text_stream:
            print(text, end="", flush=True)
        history.append({"role": "assistant", "content": stream.get_final_text()})

print(f"\n\n{client.decaycheck()}")
