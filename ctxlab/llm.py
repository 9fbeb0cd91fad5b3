"""LLMs for judging contradictions, explaining drift and summarising."""

from ctxlab.core.backends.llm import LLM, AnthropicLLM, ClaudeCLI, OllamaLLM, OpenAILLM, make_llm

__all__ = ["LLM", "AnthropicLLM", "ClaudeCLI", "OllamaLLM", "OpenAILLM", "make_llm"]
