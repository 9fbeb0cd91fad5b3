"""Embedding, NLI and LLM clients, loaded on first use."""
