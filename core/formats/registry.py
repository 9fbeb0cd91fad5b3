"""Every format that is read, in the order in which each is offered a record: the particular before the general."""

from __future__ import annotations

from importlib import import_module

from ctxlab.core.formats.readers.shared.base import Format

_MODULES = (
    "journal",
    "decay",
    "agents.qwen_code",
    "agents.claude_code",
    "agents.codex",
    "agents.gemini_cli",
    "agents.droid",
    "agents.pi",
    "agents.opencode",
    "agents.cline",
    "agents.amp",
    "agents.cursor",
    "agents.copilot_events",
    "agents.copilot_chat",
    "apps.open_webui",
    "runs.inspect_ai",
    "pydantic_ai",
    "apps.chatgpt",
    "apps.claude_ai",
    "runs.tau_bench",
    "runs.mini_swe_agent",
    "runs.swe_agent",
    "runs.atif",
    "agents.openhands",
    "traces.langfuse",
    "traces.langsmith",
    "traces.otel",
    "runs.sharegpt",
    "langchain",
    "vercel_ui",
    "gemini",
    "openai_responses",
    "vercel",
    "bedrock",
    "anthropic",
    "openai_chat",
    "chunks",
    "csv_table",
    "plain_text",
)

FORMATS: tuple[Format, ...] = tuple(import_module(f"{__package__}.readers.{name}").FORMAT for name in _MODULES)
