"""`Dehydrator`: any spec as a LangChain Runnable, for `dehydrator | llm`."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Sequence
from typing import Any

from ctxlab.core.errors import SpecError, import_extra
from ctxlab.core.formats.readers.shared.base import provider_of
from ctxlab.core.model import SYSTEM_ID, Message, Provider, Session
from ctxlab.core.providers.authors import with_text_results
from ctxlab.core.providers.chat import read_message, read_system
from ctxlab.core.providers.openai_chat import edit_openai
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.text.json_values import as_dict, as_name, first
from ctxlab.core.text.literals import decoded
from ctxlab.pruner import Pruner

import_extra("langchain_core", "langchain")

from langchain_core.language_models import LanguageModelInput  # noqa: E402
from langchain_core.messages import (  # noqa: E402
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.prompt_values import PromptValue  # noqa: E402
from langchain_core.runnables import Runnable, RunnableConfig  # noqa: E402

__all__ = ["BiomaDehydrator", "Dehydrator", "dehydrate_messages", "signal_for"]

SIGNALS = {"system": 1, "user": 2, "assistant": 4, "fact": 8, "tool": 16, "thinking": 32}  # bioma's numbers
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool", "function": "function"}


class Dehydrator(Runnable[LanguageModelInput, list[BaseMessage]]):
    """Prunes the messages on their way to a chat model. Those that it does not edit come out as the same objects.

    With no `spec` it is apoptosis with this `half_life` and `safe_threshold`. Other keywords go to `Pruner`.
    """

    def __init__(
        self, spec: str | None = None, *, half_life: float = 6.0, safe_threshold: float = 0.2, **options: Any
    ) -> None:
        if spec is not None and (half_life, safe_threshold) != (6.0, 0.2):
            raise SpecError("Give either a spec, or half_life and safe_threshold.")
        self.half_life, self.safe_threshold = half_life, safe_threshold
        self.last_audit: dict[str, Any] | None = None
        self._spec, self._options = spec, options
        self._pruner = Pruner(self.spec, **options)
        self._made_for = self.spec
        self._lock = threading.Lock()

    @property
    def spec(self) -> str:
        return self._spec or f'apoptosis:half_life="{self.half_life}",threshold="{self.safe_threshold}"'

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[BaseMessage]:
        return self._call_with_config(self._dehydrate, input, config)

    def _dehydrate(self, given: LanguageModelInput) -> list[BaseMessage]:
        if isinstance(given, PromptValue):
            messages = given.to_messages()
        else:
            messages = convert_to_messages([given] if isinstance(given, str) else given)
        started = time.perf_counter()
        with self._lock:
            if self._made_for != self.spec:  # half_life and safe_threshold are plain attributes that callers may set
                self._pruner, self._made_for = Pruner(self.spec, **self._options), self.spec
        kept, audit, survivors = prune_messages(self._pruner, messages)
        self.last_audit = {
            "blocks_in": len(messages),
            "blocks_kept": survivors,
            "blocks_purged": len(messages) - survivors,
            "tokens_before": audit.tokens_before,
            "tokens_after": audit.tokens_after,
            "reduction": audit.reduction,
            "kernel_latency_us": (time.perf_counter() - started) * 1e6,
            "edits": audit.edits,
            "notes": audit.notes,
        }
        return kept


BiomaDehydrator = Dehydrator


def prune_messages(
    pruner: Pruner,
    messages: Sequence[BaseMessage],
    system: BaseMessage | None = None,
    tools: Sequence[Any] = (),
    model: str | None = None,
) -> tuple[list[BaseMessage], Audit, int]:
    """The messages to send after `system`, the audit, and how many of them are left of those given."""
    read = [read_message(_as_dict(message), str(index)) for index, message in enumerate(messages)]
    opening = read_system(system.content if system else None)
    provider = provider_of(model, _provider(messages))
    session = Session(
        "langchain", (*opening, *with_text_results(read)), provider=provider, tools=tuple(tools), meta={"live": True}
    )
    result = pruner(session, model=model or _model(messages))
    sources = {message.id: source for message, source in zip(read, messages, strict=True)}
    sent = [message for message in result.messages.messages if message.id != SYSTEM_ID]
    kept = [written for message in sent for written in _written(message, sources.get(message.id))]
    return kept, result.audit, sum(message.id in sources for message in sent)


def dehydrate_messages(
    messages: Sequence[BaseMessage], return_audit: bool = False, *, half_life: float = 6.0, safe_threshold: float = 0.2
) -> Any:
    """The messages that survive apoptosis, or with `return_audit` a pair of those and the audit."""
    dehydrator = Dehydrator(half_life=half_life, safe_threshold=safe_threshold)
    kept = dehydrator.invoke(messages)
    return (kept, dehydrator.last_audit) if return_audit else kept


def signal_for(message: BaseMessage) -> int:
    """The message's class, as bioma numbers it."""
    return SIGNALS[read_message(_as_dict(message), "0").kind]


def _as_dict(message: BaseMessage) -> dict[str, Any]:
    kind = message.type.removesuffix("MessageChunk").lower()
    record: dict[str, Any] = {"role": _ROLES.get(kind) or getattr(message, "role", "user"), "content": message.content}
    if isinstance(message, AIMessage):
        if isinstance(message.content, list):  # such a reply holds each call twice
            record["content"] = [block for block in message.content if _kind(block) not in _CALL_BLOCKS]
        calls = [(call["id"], call["name"], json.dumps(call["args"], default=str)) for call in message.tool_calls]
        calls += [(call["id"], call["name"] or "", call["args"] or "") for call in message.invalid_tool_calls]
        if calls:
            record["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id, name, arguments in calls
            ]
    elif isinstance(message, ToolMessage):
        record["tool_call_id"] = message.tool_call_id
    if "bioma" in message.additional_kwargs:
        record["bioma"] = message.additional_kwargs["bioma"]
    return record


def _kind(block: object) -> object:
    return block.get("type") if isinstance(block, dict) else None


def _provider(messages: Sequence[BaseMessage]) -> Provider:
    """The next model is unknown, but it is most likely the one that wrote the replies so far."""
    for message in messages:
        blocks = message.content if isinstance(message.content, list) else ()
        if message.response_metadata.get("model_provider") == "anthropic" or any(
            _kind(block) in ("tool_use", "thinking", "redacted_thinking") for block in blocks
        ):
            return "anthropic"
        if message.response_metadata.get("model_provider") in ("google_genai", "google_vertexai"):
            return "gemini"
        if any(isinstance(block, dict) and "signature" in as_dict(block.get("extras")) for block in blocks):
            return "anthropic"
    return provider_of(_model(messages))


def _model(messages: Sequence[BaseMessage]) -> str | None:
    names = (as_name(first(message.response_metadata, "model_name", "model")) for message in reversed(messages))
    return next(filter(None, names), None)


def _written(message: Message, source: BaseMessage | None) -> list[BaseMessage]:
    if source is None:
        if message.results:
            return [ToolMessage(result.text, tool_call_id=result.call_id) for result in message.results]
        return [{"system": SystemMessage, "assistant": AIMessage}.get(message.role, HumanMessage)(message.text)]
    if not message.edited:
        return [source]
    written: list[BaseMessage] = []
    for record in edit_openai(message.raw, message):
        changes: dict[str, Any] = {"content": record.get("content") or ""}
        if record["role"] == "tool" and record.get("tool_call_id") != message.raw.get("tool_call_id"):
            written.append(ToolMessage(changes["content"], tool_call_id=record["tool_call_id"]))
            continue
        if isinstance(source, AIMessage):
            arguments = {call.id: decoded(call.arguments) for call in message.calls}
            changes["tool_calls"] = [
                {**call, "args": arguments.get(call["id"] or "") or {}} for call in source.tool_calls
            ]
            # The provider's own copy of the calls would be sent in place of the edited ones.
            changes["additional_kwargs"] = {k: v for k, v in source.additional_kwargs.items() if k != "tool_calls"}
        written.append(source.model_copy(update=changes))
    return written
