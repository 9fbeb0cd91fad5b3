"""A history processor for Pydantic AI."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from ctxlab.core.errors import import_extra
from ctxlab.core.formats.readers.shared.base import provider_of
from ctxlab.core.model import (
    SYSTEM_ID,
    Media,
    Message,
    Part,
    Provider,
    Session,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Unknown,
)
from ctxlab.core.providers.authors import role_and_author
from ctxlab.core.providers.blocks import call_input, part_text, rewritten_blocks
from ctxlab.core.providers.chat import read_system
from ctxlab.core.text.json_values import as_text
from ctxlab.core.text.tokens import MEDIA_TOKENS
from ctxlab.integrations import Adapter
from ctxlab.live.failures import logged
from ctxlab.live.pruning import drops_blocks

import_extra("pydantic_ai", "pydantic-ai")

from pydantic_ai import RunContext  # noqa: E402
from pydantic_ai import messages as ai  # noqa: E402
from pydantic_ai.capabilities import AbstractCapability  # noqa: E402
from pydantic_ai.models import ModelRequestContext  # noqa: E402

__all__ = ["PruneHistory"]


class PruneHistory(Adapter, AbstractCapability[Any]):
    """For `Agent(model, capabilities=[PruneHistory("distill")])`.

    What `ProcessHistory` returns replaces the run's history, so the originals would be lost and each turn's cut would
    be made on the last one's. This edits only the request.
    """

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return await asyncio.to_thread(self._pruned, request_context)

    def _pruned(self, request: ModelRequestContext) -> ModelRequestContext:
        with logged("prune a request, so it was sent whole"):
            model, parameters = request.model.model_name, request.model_request_parameters
            instructions = "\n\n".join(part.content for part in parameters.instruction_parts or ())
            tools = tuple(
                {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
                for tool in parameters.function_tools
            )
            read = [one for index, message in enumerate(request.messages) for one in _read(message, index)]
            provider: Provider = "gemini" if "gemini" in model else provider_of(model)
            session = Session(
                "pydantic-ai", (*read_system(instructions), *read), provider=provider, tools=tools, meta={"live": True}
            )
            drops = drops_blocks({"thinking": dict(request.model_settings or {}).get("anthropic_thinking")})
            with self._pruner.conversation([message.parts for message in read], model, drops) as conversation:
                result = conversation.pruner(session, model=model)
            self.last_audit = result.audit
            if result.audit.edits:
                return replace(request, messages=_written(result.messages.messages))
        return request


def _read(source: ai.ModelMessage, index: int) -> list[Message]:
    """The system prompts that open a run become a message of their own. A `ref` counts in the source's parts."""
    parts = [_read_part(part, ref) for ref, part in enumerate(source.parts)]
    if isinstance(source, ai.ModelResponse):
        return [Message(str(index), "assistant", tuple(parts), "model", raw=source)]
    system = [part for part in parts if index == 0 and isinstance(source.parts[part.ref], ai.SystemPromptPart)]
    rest = [part for part in parts if part not in system]
    role, author = role_and_author("user", rest)
    opening = [Message(f"{index}.system", "system", tuple(system), "client", raw=source)] if system else []
    return [*opening, Message(str(index), role, tuple(rest), author, raw=source)] if rest or not system else opening


def _read_part(part: Any, ref: int) -> Part:
    if isinstance(part, ai.TextPart | ai.UserPromptPart) and isinstance(part.content, str):
        return Text(part.content, ref)
    if isinstance(part, ai.UserPromptPart):
        texts = [item for item in part.content if isinstance(item, str)]
        return Unknown("attachment", "\n".join(texts), ref, MEDIA_TOKENS * (len(part.content) - len(texts)))
    if isinstance(part, ai.ThinkingPart):
        signed = bool(part.signature or part.id)
        return Thinking(part.content, signed, ref, len(part.signature or ""))
    if isinstance(part, ai.ToolCallPart):
        return ToolCall(part.tool_call_id, part.tool_name, part.args_as_json_str(), ref)
    if isinstance(part, ai.ToolReturnPart):
        unknown = () if type(part) is ai.ToolReturnPart else (type(part).__name__,)  # it loads tools or a capability
        media = tuple(Media("image", number) for number, _ in enumerate(part.files))
        return ToolResult(part.tool_call_id, part.model_response_str(), part.outcome == "failed", media, ref, unknown)
    if isinstance(part, ai.RetryPromptPart) and part.tool_name:
        return ToolResult(part.tool_call_id, part.model_response(), True, (), ref)
    return Unknown(part.part_kind, as_text(getattr(part, "content", None)), ref)


def _written(messages: tuple[Message, ...]) -> list[ai.ModelMessage]:
    names = {call.id: call.name for message in messages for call in message.calls}

    def write(part: Part, old: Any, reply: bool) -> Any:
        if type(part) is ToolCall:
            return replace(old, args=call_input(part))
        if type(part) is not ToolResult:
            text = part_text(part)
            return replace(old, content=text) if old else ai.TextPart(text) if reply else ai.UserPromptPart(text)
        if not isinstance(old, ai.ToolReturnPart):
            return ai.ToolReturnPart(names[part.call_id], part.text, part.call_id)
        return replace(old, content=[part.text, *old.files] if part.media else part.text)

    written: list[ai.ModelMessage] = []
    sent = (message for message in messages if message.id != SYSTEM_ID)
    for _, group in groupby(sent, lambda message: id(message.raw or message)):
        run = list(group)
        source, reply = run[0].raw, run[0].role == "assistant"
        old = list(source.parts) if source else []
        own = [part for message in run for part in message.parts]
        parts = rewritten_blocks(old, own, _read_part, partial(write, reply=reply))
        if source is None:
            written.append(ai.ModelResponse(parts) if reply else ai.ModelRequest(parts))
        else:
            written.append(source if parts == old else replace(source, parts=parts))
    return written
