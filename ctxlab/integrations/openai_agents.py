"""An input filter for the OpenAI Agents SDK."""

from __future__ import annotations

import asyncio
from typing import Any

from ctxlab.core.errors import import_extra
from ctxlab.core.providers.responses import ENDPOINT as RESPONSES
from ctxlab.integrations import Adapter
from ctxlab.live.failures import logged

import_extra("agents", "openai-agents")

from agents import Agent, FunctionTool  # noqa: E402
from agents.models import get_default_model  # noqa: E402
from agents.run import CallModelData, ModelInputData  # noqa: E402

__all__ = ["PruneInput"]


class PruneInput(Adapter):
    """For `RunConfig(call_model_input_filter=PruneInput("distill"))`."""

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        return await asyncio.to_thread(self._pruned, data.model_data, data.agent)

    def _pruned(self, given: ModelInputData, agent: Agent[Any]) -> ModelInputData:
        with logged("prune a request, so it was sent whole"):
            tools = [
                {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
                for tool in agent.tools
                if isinstance(tool, FunctionTool)
            ]
            model = getattr(agent.model, "model", agent.model) or get_default_model()
            request = {"model": model, "input": given.input, "instructions": given.instructions, "tools": tools}
            pruned = self._pruner(RESPONSES, request)
            self.last_audit = pruned.audit
            return ModelInputData(pruned.request["input"], given.instructions)
        return given
