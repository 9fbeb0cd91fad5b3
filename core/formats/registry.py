"""Every format, in the order in which each is offered a record: the particular before the general."""

from __future__ import annotations

from ctxlab.core.formats import (
    anthropic,
    chunks,
    claude_code,
    codex,
    decay,
    journal,
    markdown,
    mini_swe_agent,
    openai_chat,
    openai_responses,
    pi,
    swe_agent,
    tau_bench,
)
from ctxlab.core.formats.base import Format

FORMATS: tuple[Format, ...] = (
    journal.FORMAT,
    decay.FORMAT,
    claude_code.FORMAT,
    codex.FORMAT,
    pi.FORMAT,
    tau_bench.FORMAT,
    mini_swe_agent.FORMAT,
    swe_agent.FORMAT,
    openai_responses.FORMAT,
    anthropic.FORMAT,
    openai_chat.FORMAT,
    chunks.FORMAT,
    markdown.FORMAT,
)
