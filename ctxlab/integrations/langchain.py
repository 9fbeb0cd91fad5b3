"""Middleware for LangChain's `create_agent`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ctxlab.core.errors import import_extra
from ctxlab.core.text.json_values import as_name
from ctxlab.integrations import Adapter
from ctxlab.live.failures import logged
from ctxlab.live.pruning import drops_blocks

import_extra("langchain.agents", "langchain")

from langchain.agents.middleware import AgentMiddleware, ModelRequest  # noqa: E402
from langchain_core.utils.function_calling import convert_to_openai_tool  # noqa: E402

from ctxlab.langchain import prune_messages  # noqa: E402

__all__ = ["PruneMiddleware"]


class PruneMiddleware(Adapter, AgentMiddleware[Any, Any]):
    """For `create_agent(model, tools, middleware=[PruneMiddleware("distill")])`."""

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return handler(self._pruned(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        return await handler(await asyncio.to_thread(self._pruned, request))

    def _pruned(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        with logged("prune a request, so it was sent whole"):
            names = (as_name(getattr(request.model, key, None)) for key in ("model_name", "model", "model_id"))
            model = next(filter(None, names), None)
            settings = {"thinking": getattr(request.model, "thinking", None), **request.model_settings}
            tools = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
            said = [(message.id, message.content) for message in request.messages]
            with self._pruner.conversation(said, model, drops_blocks(settings)) as conversation:
                sent, self.last_audit, _ = prune_messages(
                    conversation.pruner, request.messages, request.system_message, tools, model
                )
            return request.override(messages=list[Any](sent))
        return request
