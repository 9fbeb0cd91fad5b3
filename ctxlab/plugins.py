"""What a strategy from another package is written with. docs/strategies.md has an example."""

from ctxlab.core.model import Message, Text, ToolCall, ToolResult, new_message
from ctxlab.core.pruning.plan import History, Plan
from ctxlab.core.pruning.strategy import Strategy, param

__all__ = ["History", "Message", "Plan", "Strategy", "Text", "ToolCall", "ToolResult", "new_message", "param"]
