"""Applies a spec to each live request, with one `Pruner` for each conversation."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxlab.core.providers.base import HELD_BY_SERVER, Endpoint, held_history
from ctxlab.core.providers.blocks import as_blocks
from ctxlab.core.text.json_values import Record, as_dict, as_name, as_text, sdk_to_dict
from ctxlab.live.conversations import Conversation, Conversations
from ctxlab.live.failures import warn_once

if TYPE_CHECKING:
    from ctxlab.core.pruning.audit import Audit
    from ctxlab.pruner import Pruner

OPENING_LENGTH = 2000  # characters of a message in which a request for a summary is looked for

# How Claude Code, Codex, pi, opencode, Gemini CLI and Cline ask for the summary that replaces their history.
_ASKS_FOR_SUMMARY = re.compile(
    r"Your task is to create a detailed summary of (?:the|this)|CONTEXT CHECKPOINT COMPACTION"
    r"|The messages above are (?:a conversation to summarize|NEW conversation messages)"
    r"|Provide a detailed (?:prompt|summary) for continuing our conversation|generate the <state_snapshot>"
    r'|<explicit_instructions type="(?:summarize_task|condense)"'
)


def asks_for_summary(arguments: Mapping[str, Any], messages: Sequence[Any]) -> bool:
    """Whether an agent is compacting its history."""
    last = as_dict(sdk_to_dict(messages[-1])) if messages else {}
    if arguments.get("compaction") or last.get("type") == "compaction_trigger":
        return True
    blocks = as_blocks(last.get("content") or last.get("parts")) if last.get("role") in ("user", "developer") else []
    texts = (block if isinstance(block, str) else as_text(as_dict(sdk_to_dict(block)).get("text")) for block in blocks)
    return any(_ASKS_FOR_SUMMARY.search(text, 0, OPENING_LENGTH) for text in texts)


def drops_blocks(arguments: Mapping[str, Any]) -> bool:
    """Whether the request lets Anthropic drop the thinking that an edit outdates."""
    binding = as_dict(as_dict(arguments.get("thinking")).get("block_binding"))
    return binding.get("prefix_mismatch_behavior") == "drop_block"


class PrunedRequest(NamedTuple):
    request: Record  # to send; the very object that was given, if nothing was edited
    audit: Audit | None = None  # None if the spec was not applied
    conversation: Conversation | None = None


class LivePruner:
    """`prune` is a spec or a `Pruner`. What a restart must know of each conversation is kept in `folder`, if given."""

    def __init__(self, prune: str | Pruner, folder: Path | None = None) -> None:
        from ctxlab.pruner import Pruner  # apps that do not prune are spared the strategies' imports

        self.last_audit: Audit | None = None
        self.conversations = Conversations(folder)
        self.warned: set[str] = set()
        self._pruner = prune if isinstance(prune, Pruner) else Pruner(prune)

    def conversation(
        self, messages: Sequence[Any], scope: Hashable, drops: bool = False
    ) -> AbstractContextManager[Conversation]:
        """Lend the conversation that these messages continue. `drops` is the request's `drops_blocks`."""
        from ctxlab.pruner import copy_for

        return self.conversations.borrow(messages, (scope, drops), lambda: copy_for(self._pruner, drops))

    def __call__(self, endpoint: Endpoint, request: Record) -> PrunedRequest:
        self.last_audit = None
        if held_history(request):
            warn_once(f"Context Lab is not pruning. {HELD_BY_SERVER}", self.warned)
            return PrunedRequest(request)
        messages, system, tools = endpoint.read_prompt(request)
        if asks_for_summary(request, messages):
            return PrunedRequest(request)
        model = as_name(request.get("model"))  # the rules for thinking blocks depend on it
        with self.conversation(messages, (endpoint.provider, model), drops_blocks(request)) as conversation:
            if conversation.stopped:
                return PrunedRequest(request)
            times = self.conversations.message_times(conversation, len(messages))
            result = conversation.pruner(
                messages, system=system, tools=tools, provider=endpoint.provider, model=model, times=times
            )
        self.last_audit = result.audit
        if any(edit.action != "keep" for edit in result.audit.edits):
            request = request | {endpoint.messages_key: result.messages}
        return PrunedRequest(request, result.audit, conversation)
