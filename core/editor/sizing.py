"""The two simple controls of a plan, as a spec: a target size, and whether outdated statements go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxlab.core.facts import is_chat
from ctxlab.core.model import Message
from ctxlab.core.pruning.strategy import format_spec
from ctxlab.core.strategies.compact import Compact
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.strategies.supersede import Supersede
from ctxlab.core.text.tokens import message_tokens

FIRST_PERCENT = 50
SMALLEST_PERCENT = 5


class Sizing(NamedTuple):
    percent: int  # of the conversation, which is all but the system text; at 100 nothing is cut for size
    outdated: bool  # whether what is outdated is removed first

    @classmethod
    def first(cls, messages: Sequence[Message]) -> Sizing:
        return cls(FIRST_PERCENT, is_chat(messages))

    @classmethod
    def of(cls, spec: str, messages: Sequence[Message]) -> Sizing | None:
        """The controls that give this spec, or None if it is another strategy."""
        *_, last = chain = parse_spec(spec)
        fixed = _system_share(messages)
        percent = round(100 * (last.target - fixed) / (1 - fixed)) if isinstance(last, Compact) and fixed < 1 else 100
        found = cls(percent, isinstance(chain[0], Supersede))
        return found if SMALLEST_PERCENT <= percent <= 100 and found.spec(messages) == format_spec(chain) else None

    def spec(self, messages: Sequence[Message]) -> str:
        """The target of `compact` counts system text too, which cannot be cut, so that is added to it here."""
        fixed = _system_share(messages)
        target = round(fixed + (1 - fixed) * self.percent / 100, 4)
        steps = ["supersede"] * self.outdated + [f"compact:target={target}"] * (target < 1)
        return format_spec(parse_spec("+".join(steps) or "none"))


def _system_share(messages: Sequence[Message]) -> float:
    system = sum(message_tokens(message) for message in messages if message.role == "system")
    return system and system / sum(map(message_tokens, messages))
