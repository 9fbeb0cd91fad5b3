"""Sentence embeddings."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ctxlab.core.backends.batches import Item, Vectors, run_cached
from ctxlab.core.backends.cache import Cache, MemoryCache
from ctxlab.core.backends.models import ONNX_FILE, encodable, load_model, on_disk, quiet_transformers
from ctxlab.core.errors import ModelUnavailableError, SpecError
from ctxlab.core.progress import Progress, no_progress

ENGLISH_EMBEDDING = "all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDING = "paraphrase-multilingual-MiniLM-L12-v2"
# The default model's weights as ONNX give the same vectors, faster and without the seconds that torch takes to import.
ONNX_EXPORTS = {f"sentence-transformers/{ENGLISH_EMBEDDING}": "Xenova/all-MiniLM-L6-v2"}
ONNX_MAX_TOKENS = 256  # where sentence-transformers cuts a text for that model


class Embedding(Protocol):
    """Anything that turns a list of texts into one vector each."""

    def encode(self, texts: list[str], /) -> Any: ...


class SentenceTransformerEmbedding:
    """A sentence-transformers model, by name or folder. It loads when a text is not in the cache.

    `model` is delta-prune's name for `model_name`.
    """

    def __init__(
        self, model_name: str = ENGLISH_EMBEDDING, cache: Cache | None = None, *, model: str | None = None
    ) -> None:
        self.model_name = model or model_name
        bare = "/" not in self.model_name and not Path(self.model_name).is_dir()
        self._source = f"sentence-transformers/{self.model_name}" if bare else self.model_name
        self._export = ONNX_EXPORTS.get(self._source)
        self._cache = MemoryCache() if cache is None else cache

    def load(self) -> None:
        """Download and load the model now rather than on first use."""
        self._encoder()

    def encode(self, texts: Sequence[str], progress: Progress = no_progress) -> Vectors:
        """A unit vector for each text, as the rows of an array."""
        if isinstance(texts, str):
            raise SpecError("encode() takes a list of texts, not one text.")
        items = [(text,) for text in texts]
        return run_cached(items, self._run, self._cache, f"embedding:{self._source}", "Embedding text", progress)

    def _run(self, items: list[Item]) -> Vectors:
        return self._encoder()([encodable(text) for (text,) in items])

    def _encoder(self) -> Callable[[list[str]], Vectors]:
        if self._export:
            try:
                return load_model(self._export, _OnnxEncoder)
            except ModelUnavailableError:
                if not on_disk(self._source):
                    raise
                self._export = None  # a machine without a network may have been given only the original
        return load_model(self._source, _Encoder)


class _OnnxEncoder:
    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or its official builds report to Microsoft
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(ONNX_MAX_TOKENS)
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # on texts this short, more threads mostly wait for one another
        self._session = onnxruntime.InferenceSession(folder / ONNX_FILE, options, ["CPUExecutionProvider"])

    def __call__(self, texts: list[str]) -> Vectors:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        vectors: dict[int, Vectors] = {}
        for length in set(map(len, tokens)):  # texts of one length need no padding
            rows = [row for row, ids in enumerate(tokens) if len(ids) == length]
            batch = np.array([tokens[row] for row in rows], dtype=np.int64)
            inputs = {"input_ids": batch, "attention_mask": np.ones_like(batch), "token_type_ids": np.zeros_like(batch)}
            vectors.update(zip(rows, self._session.run(None, inputs)[0].mean(axis=1), strict=True))
        return _unit(np.stack([vectors[row] for row in range(len(texts))]))


class _Encoder:
    def __init__(self, folder: Path) -> None:
        from sentence_transformers import SentenceTransformer

        with quiet_transformers():
            self._model = SentenceTransformer(str(folder), local_files_only=True)
        self._lock = threading.Lock()  # a fast tokenizer cannot be shared between threads

    def __call__(self, texts: list[str]) -> Vectors:
        with self._lock:
            vectors = self._model.encode(texts, batch_size=64, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)


def embed(embedding: Embedding, texts: Sequence[str], progress: Progress = no_progress) -> Vectors:
    """Unit vectors from any embedding, whatever it returns them as."""
    if isinstance(embedding, SentenceTransformerEmbedding):
        return embedding.encode(texts, progress)
    if not texts:
        return np.zeros((0, 0), dtype=np.float32)
    vectors = np.asarray(embedding.encode(list(texts)), dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts):
        raise SpecError(
            f"The embedding returned shape {vectors.shape} for {len(texts)} texts; it must give one vector each."
        )
    return _unit(vectors)


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit


def embedding_name(embedding: Embedding) -> str:
    """What a stored analysis calls this embedding."""
    return str(getattr(embedding, "model_name", type(embedding).__qualname__))
