"""Within one run of the tests, a model sees each text once, whichever test or worker asks.

This lies below the product's own caches and its loading of models, so both still work as they do for users.
Nothing is kept from one run to the next.
"""

import os
import zlib

import numpy as np
import pytest

from ctxlab.core.backends import embedding, models, nli
from ctxlab.core.backends.batches import run_cached
from ctxlab.core.progress import no_progress
from ctxlab.storage.store import Store


@pytest.fixture(scope="session", autouse=True)
def shared_model_outputs(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    build_model = models._build

    def build_remembering(name, model_folder, build):
        model = build_model(name, model_folder, build)

        def remembered(items, run):
            return run_cached(items, run, store.cache, f"{build.__name__}:{name}", "", no_progress)

        def encode(texts):
            return remembered([(text,) for text in texts], lambda items: model([text for (text,) in items]))

        def classify(pairs):
            return remembered(pairs, model)

        return {embedding._Encoder: encode, embedding._OnnxEncoder: encode, nli._Judge: classify}.get(build, model)

    with Store(folder / "model-outputs.db") as store, pytest.MonkeyPatch.context() as patch:
        patch.setattr(models, "_build", build_remembering)
        yield


@pytest.fixture
def crude_models(monkeypatch):
    """For tests of what is done with the findings in long real sessions, where the real models would take minutes.

    Texts are alike if they share words, and a fixed third of all pairs contradict.
    """

    def count_words(self, items):
        vectors = np.full((len(items), 384), 1e-6, dtype=np.float32)
        for vector, (text,) in zip(vectors, items, strict=True):
            vector[[checksum(word) % len(vector) for word in text.lower().split()]] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def judge(self, pairs):
        clash = np.array([checksum(sorted(pair)) % 3 == 0 for pair in pairs], dtype=np.float32)
        return np.stack([20 * clash - 10] * 2, axis=1)

    monkeypatch.setattr(embedding.SentenceTransformerEmbedding, "_run", count_words)
    monkeypatch.setattr(nli.NLIModel, "_run", judge)


def checksum(value):
    return zlib.crc32(ascii(value).encode())
