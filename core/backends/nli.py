"""Natural language inference: does one sentence follow from, or contradict, another?"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctxlab.core.backends.batches import Item, Vectors, run_cached
from ctxlab.core.backends.cache import Cache, MemoryCache
from ctxlab.core.backends.models import encodable, load_model, quiet_transformers
from ctxlab.core.progress import Progress, no_progress

ENGLISH_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
SMALL_NLI = "cross-encoder/nli-deberta-v3-xsmall"
MULTILINGUAL_NLI = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"

LABELS = ("entailment", "neutral", "contradiction")
ENTAILMENT, NEUTRAL, CONTRADICTION = range(3)
MAX_TOKENS = 256  # for both sentences; claims are far shorter


class NLIModel:
    """A three-way NLI model, by name or folder. It loads when a pair is not in the cache."""

    def __init__(self, model_name: str = ENGLISH_NLI, cache: Cache | None = None) -> None:
        self.model_name = model_name
        self._cache = MemoryCache() if cache is None else cache

    def load(self) -> None:
        """Download and load the model now rather than on first use."""
        load_model(self.model_name, _Classifier)

    def predict(self, pairs: Sequence[tuple[str, str]], progress: Progress = no_progress) -> Vectors:
        """For each (premise, hypothesis), the probabilities of `LABELS`."""
        rows = run_cached(pairs, self._run, self._cache, f"nli:{self.model_name}", "Comparing claims", progress)
        return rows.reshape(len(pairs), len(LABELS))

    def _run(self, pairs: list[Item]) -> Vectors:
        return load_model(self.model_name, _Classifier)(pairs)


class _Classifier:
    def __init__(self, folder: Path) -> None:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        from ctxlab.core.backends.deberta import skip_unused_positions

        with quiet_transformers():
            self._tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
            # Some checkpoints are stored as float16, which most CPUs only emulate.
            self._model = AutoModelForSequenceClassification.from_pretrained(
                folder, local_files_only=True, dtype=torch.float32
            ).eval()
        skip_unused_positions(self._model)
        columns = {label.lower(): index for index, label in self._model.config.id2label.items()}
        if not set(LABELS) <= set(columns):
            raise ValueError(f"it is not an NLI model: its labels are {sorted(columns)}, not {list(LABELS)}")
        self._columns = [columns[label] for label in LABELS]
        self._lock = threading.Lock()  # neither a fast tokenizer nor the model can be shared between threads

    def __call__(self, pairs: list[Item]) -> Vectors:
        import torch

        premises, hypotheses = ([encodable(text) for text in side] for side in zip(*pairs, strict=True))
        with self._lock, torch.inference_mode():
            batch = self._tokenizer(
                premises, hypotheses, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
            )
            return np.asarray(self._model(**batch).logits.softmax(-1)[:, self._columns], dtype=np.float32)
