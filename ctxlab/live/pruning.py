"""Applies a spec to each live request, with one `Pruner` for each conversation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec.structs import replace

from ctxlab.core.providers.base import HELD_BY_SERVER, Endpoint, held_history, position
from ctxlab.core.providers.cache_marks import split_marks, with_mark
from ctxlab.core.providers.registry import PROVIDERS
from ctxlab.core.pruning.thinking import WAITING, binds_prefix
from ctxlab.core.text.json_values import Record, as_dict, as_name
from ctxlab.live.conversations import Conversation, Conversations
from ctxlab.live.failures import logged, warn_once
from ctxlab.live.side_requests import side_request
from ctxlab.live.signatures import Signatures

if TYPE_CHECKING:
    from ctxlab.core.pruning.audit import Audit
    from ctxlab.pruner import Pruner

# What became of a request. All but the first are reasons why it was not pruned.
Outcome = Literal["pruned", "no cut", "waiting", "joined", "held", "refused", "fault"]


def drops_blocks(arguments: Mapping[str, Any]) -> bool:
    """Whether the request lets Anthropic drop the thinking that an edit outdates."""
    binding = as_dict(as_dict(arguments.get("thinking")).get("block_binding"))
    return binding.get("prefix_mismatch_behavior") == "drop_block"


def as_unpruned(audit: Audit) -> Audit:
    """The audit of a request that was sent whole after all."""
    return replace(audit, edits=(), messages_after=audit.messages_before, tokens_after=audit.tokens_before)


class PrunedRequest(NamedTuple):
    request: Record  # to send; the very object that was given, if nothing was edited
    outcome: Outcome = "no cut"
    audit: Audit | None = None  # None if the spec was not applied
    conversation: Conversation | None = None  # None too if the request is no step of one


class LivePruner:
    """Prunes the requests of any number of conversations.

    Args:
        prune: A spec or a `Pruner`. With None, it only keeps valid the conversations that an earlier run pruned.
        folder: Keeps the times and refusals that a restart must know.
        signatures: The file that says what each reply's thinking was signed for.
    """

    def __init__(self, prune: str | Pruner | None, folder: Path | None = None, signatures: Path | None = None) -> None:
        from ctxlab.pruner import Pruner  # apps that do not prune are spared the strategies' imports

        self.last_audit: Audit | None = None
        self.conversations = Conversations(folder)
        self.signatures = Signatures(signatures)
        self.outcomes: Counter[Outcome] = Counter()
        self.warned: set[str] = set()
        self._pruner = Pruner(prune) if isinstance(prune, str) else prune

    def conversation(
        self, messages: Sequence[Any], scope: Hashable, drops: bool = False, advances: bool = True
    ) -> AbstractContextManager[Conversation]:
        """Lend the conversation that these messages continue. `drops` is the request's `drops_blocks`."""
        from ctxlab.pruner import copy_for

        pruner = self._pruner
        assert pruner
        return self.conversations.borrow(messages, (scope, drops), lambda: copy_for(pruner, drops), advances)

    def __call__(self, endpoint: Endpoint, request: Record, counts: bool = False) -> PrunedRequest:
        """What to send. A request that only `counts` tokens gets no reply, so it leaves no trace. It never raises."""
        pruned = PrunedRequest(request, "fault")
        with logged("prune a request, so it was sent whole"):
            pruned = self._valid(endpoint, request, self._pruned(endpoint, request, counts), counts)
        if pruned.outcome == "fault":
            pruned = pruned._replace(request=self.whole(endpoint, request, counts))
        if not counts:
            self.last_audit = pruned.audit
            self.outcomes[pruned.outcome] += 1
        return pruned

    def whole(self, endpoint: Endpoint, request: Record, counts: bool = False) -> Record:
        """The request unpruned, less only the thinking that was signed for a pruned history."""
        with logged("check a request's thinking"):
            return self._valid(endpoint, request, PrunedRequest(request), counts).request
        return request

    def _pruned(self, endpoint: Endpoint, request: Record, counts: bool) -> PrunedRequest:
        if self._pruner is None:
            return PrunedRequest(request)
        if held_history(request):
            warn_once(f"Context Lab is not pruning. {HELD_BY_SERVER}", self.warned)
            return PrunedRequest(request, "held")
        messages, system, tools = endpoint.read_prompt(request)
        aside = side_request(request, messages)
        head = _last_request(endpoint, messages) if aside else messages
        advances = not (counts or aside)
        model = as_name(request.get("model"))  # the rules for thinking blocks depend on it
        with self.conversation(head, (endpoint.provider, model), drops_blocks(request), advances) as conversation:
            if conversation.stopped:
                return PrunedRequest(request, "refused")
            if advances:
                self.conversations.note_request(conversation, len(head))
            times = conversation.times(len(head)) if self.conversations.timed else []
            result = conversation.pruner(
                head, system=system, tools=tools, provider=endpoint.provider, model=model, times=times
            )
            conversation.tokens = result.audit.tokens_before
        if all(edit.action == "keep" for edit in result.audit.edits):
            return PrunedRequest(request, "waiting" if WAITING in result.audit.notes else "no cut", result.audit)
        sent = result.messages
        if head and head[-1] is not messages[len(head) - 1]:  # it was lent a cache mark
            sent[-1] = split_marks(sent[-1])[0]
        request = request | {endpoint.messages_key: [*sent, *messages[len(head) :]]}
        return PrunedRequest(request, "pruned", result.audit, conversation if advances else None)

    def _valid(self, endpoint: Endpoint, given: Record, pruned: PrunedRequest, counts: bool) -> PrunedRequest:
        """`pruned` without the thinking that the provider would refuse."""
        mode: Literal["drop_block", "auto"] = "drop_block" if drops_blocks(given) else "auto"
        if endpoint.provider != "anthropic" or held_history(given):
            return pruned
        if not binds_prefix(endpoint.provider, as_name(given.get("model")), mode):
            return pruned
        whole = given[endpoint.messages_key]
        checked = self.signatures.check(whole, pruned.request[endpoint.messages_key])
        # Anthropic advises against stripping between a call and its result, so we join once the loop has ended.
        if checked.breaks_loop and pruned.audit and not (unpruned := self.signatures.check(whole, whole)).breaks_loop:
            checked, pruned = unpruned, PrunedRequest(given, "joined", as_unpruned(pruned.audit))
        if not counts:
            self.signatures.note(checked)
        if checked.messages is pruned.request[endpoint.messages_key]:
            return pruned
        return pruned._replace(request=given | {endpoint.messages_key: checked.messages})


def _last_request(endpoint: Endpoint, messages: list[Any]) -> list[Any]:
    """The messages that the newest reply answered. Pruned as they were then, they are what the provider has cached."""
    read = PROVIDERS[endpoint.provider].read(messages, 0)
    end = next((position(message) for message in reversed(read) if message.is_reply), 0)
    head = messages[:end]
    marks = [mark for record in messages[end:] for mark in split_marks(record)[1]]
    if head and marks and not split_marks(head[-1])[1]:  # a strategy learns the cache's lifetime from the marks
        head[-1] = with_mark(head[-1], marks[-1]._replace(block=-1)) or head[-1]
    return head
