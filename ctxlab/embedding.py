"""Sentence embeddings."""

from ctxlab.core.backends.embedding import Embedding, SentenceTransformerEmbedding

__all__ = ["Embedding", "SentenceTransformerEmbedding"]
