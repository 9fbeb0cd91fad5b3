"""A natural language inference (NLI) model, read as a judge of whether two statements conflict."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

from ctxlab.core.backends.batches import Item, Vectors, run_cached
from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.deberta import MAX_TOKENS, Deberta
from ctxlab.core.backends.models import encodable, load_model, quiet_transformers
from ctxlab.core.progress import Progress, no_progress

ENGLISH_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MULTILINGUAL_NLI = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"

LABELS = ("entailment", "neutral", "contradiction")
# By the name in a checkpoint's own config, so that a copy in any folder gets its adapter too.
ADAPTERS = {
    "DeBERTa-v3-mnli-fever-anli-v1": Path(__file__).with_name("adapters") / "english.safetensors",
    "best-multilingual-nli": Path(__file__).with_name("adapters") / "multilingual.safetensors",
}


class NLIModel:
    """An NLI model that loads when a pair is not in the cache.

    Args:
        model_name: A Hugging Face id or a folder. A model that has no adapter never says that a text is replaced.
        cache: Where its answers are kept.
    """

    def __init__(self, model_name: str, cache: Cache) -> None:
        self._name, self._cache = model_name, cache

    def predict(self, pairs: Sequence[tuple[str, str]], progress: Progress = no_progress) -> Vectors:
        """For each pair, the log odds of a conflict, and that in a conflict the second text replaces the first."""
        namespace = f"conflict:{self._name}:{adapters_checksum()}"
        return run_cached(pairs, self._run, self._cache, namespace, "Comparing claims", progress).reshape(-1, 2)

    def _run(self, pairs: list[Item]) -> Vectors:
        return load_model(self._name, _Judge)([tuple(map(encodable, pair)) for pair in pairs])


@cache
def adapters_checksum() -> int:
    return crc32(b"".join(path.read_bytes() for path in ADAPTERS.values()))


def adapter_for(checkpoint_name: str) -> Path | None:
    return ADAPTERS.get(checkpoint_name.rpartition("/")[2])


class _Judge:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        columns = {label.lower(): int(index) for index, label in config.get("id2label", {}).items()}
        if not set(LABELS) <= set(columns):
            raise ValueError(f"it is not an NLI model: its labels are {sorted(columns)}, not {list(LABELS)}")
        self._columns = [columns[label] for label in LABELS]
        self._adapter = adapter_for(config.get("_name_or_path", ""))
        self._model = Deberta(folder, self._adapter) if self._adapter else _any_classifier(folder)

    def __call__(self, pairs: Sequence[Item]) -> Vectors:
        entailment, neutral, contradiction = self._model(pairs)[:, self._columns].T
        # An adapter is trained to give its second answer through the two outputs that a conflict leaves unused.
        replaces = entailment - neutral if self._adapter else np.full_like(neutral, -np.inf)
        return np.stack([contradiction - np.logaddexp(entailment, neutral), replaces], axis=1)


def _any_classifier(folder: Path) -> Callable[[Sequence[Item]], Vectors]:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    with quiet_transformers():
        tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
        # Some checkpoints are stored as float16, which most CPUs only emulate.
        model = AutoModelForSequenceClassification.from_pretrained(folder, local_files_only=True, dtype=torch.float32)
    lock = threading.Lock()  # this tokenizer cannot be shared between threads

    def logits(pairs: Sequence[Item]) -> Vectors:
        first, second = map(list, zip(*pairs, strict=True))
        with lock, torch.inference_mode():
            batch = tokenizer(first, second, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
            return np.asarray(model(**batch).logits, dtype=np.float32)

    return logits
