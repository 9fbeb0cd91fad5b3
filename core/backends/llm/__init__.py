"""Language models, for judging, explaining and summarising. None is called unless the user chose it."""

from __future__ import annotations

from collections.abc import Callable

from ctxlab.core.backends.llm.base import LLM, ProviderLLM, ask, llm_name
from ctxlab.core.backends.llm.claude_cli import ClaudeCLI
from ctxlab.core.backends.llm.sdk import AnthropicLLM, OllamaLLM, OpenAILLM
from ctxlab.core.errors import SpecError

__all__ = [
    "LLM",
    "PROVIDERS",
    "AnthropicLLM",
    "ClaudeCLI",
    "OllamaLLM",
    "OpenAILLM",
    "ProviderLLM",
    "ask",
    "llm_name",
    "make_llm",
]

PROVIDERS: dict[str, Callable[..., ProviderLLM]] = {
    kind.provider: kind for kind in (AnthropicLLM, OpenAILLM, OllamaLLM, ClaudeCLI)
}


def make_llm(spec: str) -> ProviderLLM:
    """The LLM for "PROVIDER:MODEL", or for "PROVIDER" with its default model. Nothing is sent yet."""
    provider, _, model = (part.strip() for part in spec.partition(":"))
    if provider not in PROVIDERS:
        raise SpecError(f"Unknown LLM {spec!r}. Write PROVIDER:MODEL, where PROVIDER is one of {', '.join(PROVIDERS)}.")
    return PROVIDERS[provider](model) if model else PROVIDERS[provider]()
