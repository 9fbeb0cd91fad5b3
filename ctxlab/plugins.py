"""What a strategy from another package is written with. docs/strategies.md has examples."""

from ctxlab.core.model import Message, Text, ToolCall, ToolResult, new_message
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param
from ctxlab.core.text.tokens import message_tokens

__all__ = [
    "History",
    "Message",
    "Plan",
    "Planner",
    "Services",
    "Strategy",
    "Text",
    "ToolCall",
    "ToolResult",
    "message_tokens",
    "new_message",
    "param",
]
