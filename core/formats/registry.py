"""Every format that is read, in the order in which each is offered a record: the specific before the general."""

from __future__ import annotations

from ctxlab.core.formats.readers import (
    chat,
    chunks,
    csv_table,
    decay,
    journal,
    langchain,
    message_lists,
    openai_responses,
    plain_text,
    pydantic_ai,
)
from ctxlab.core.formats.readers.agents import (
    amp,
    claude_code,
    cline,
    codex,
    copilot_chat,
    copilot_events,
    cursor,
    droid,
    gemini_cli,
    opencode,
    openhands,
    pi,
    qwen_code,
)
from ctxlab.core.formats.readers.apps import chatgpt, claude_ai, open_webui
from ctxlab.core.formats.readers.runs import atif, inspect_ai, sharegpt, swe_agents, tau_bench
from ctxlab.core.formats.readers.shared.base import Format
from ctxlab.core.formats.readers.traces import langfuse, langsmith, otel

FORMATS: tuple[Format, ...] = (
    journal.FORMAT,
    decay.FORMAT,
    qwen_code.FORMAT,
    claude_code.FORMAT,
    codex.FORMAT,
    gemini_cli.FORMAT,
    droid.FORMAT,
    pi.FORMAT,
    opencode.FORMAT,
    cline.FORMAT,
    amp.FORMAT,
    cursor.FORMAT,
    copilot_events.FORMAT,
    copilot_chat.FORMAT,
    open_webui.FORMAT,
    inspect_ai.FORMAT,
    pydantic_ai.FORMAT,
    chatgpt.FORMAT,
    claude_ai.FORMAT,
    tau_bench.FORMAT,
    swe_agents.MINI_FORMAT,
    swe_agents.SWE_AGENT_FORMAT,
    atif.FORMAT,
    openhands.FORMAT,
    langfuse.FORMAT,
    langsmith.FORMAT,
    otel.FORMAT,
    sharegpt.FORMAT,
    langchain.FORMAT,
    message_lists.VERCEL_UI,
    message_lists.GEMINI,
    openai_responses.FORMAT,
    message_lists.VERCEL,
    message_lists.BEDROCK,
    chat.ANTHROPIC,
    chat.OPENAI,
    chunks.FORMAT,
    csv_table.FORMAT,
    plain_text.FORMAT,
)
