import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from ctxlab.core.backends import embedding
from ctxlab.core.backends.batches import BATCH_CHARS, run_cached
from ctxlab.core.backends.cache import MemoryCache
from ctxlab.core.backends.embedding import SentenceTransformerEmbedding, embed
from ctxlab.core.backends.models import load_model, model_states
from ctxlab.core.backends.nli import ADAPTERS, ENGLISH_NLI, NLIModel
from ctxlab.core.errors import CancelledError, ModelUnavailableError, SpecError
from ctxlab.core.text.language import language_of


def run_python(source, **environment):
    done = subprocess.run(
        [sys.executable, "-c", source], env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def hub():
    """A model hub on loopback that has one model, `lab/tiny`."""
    files = {"model.safetensors": b"w" * 5000, "config.json": b"{}", "tokenizer.json": b"[]", "onnx/model.json": b"1"}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.paths.append(self.path)
            listing = {"id": "lab/tiny", "siblings": [{"rfilename": n, "size": len(d)} for n, d in files.items()]}
            name = self.path.split("/", 5)[-1]
            data = (
                json.dumps(listing).encode() if self.path.startswith("/api/models/lab/tiny") else files.get(name, b"")
            )
            self.send_response(200 if data else 404)
            for header in (("Content-Length", str(len(data))), ("ETag", data[:4].hex()), ("X-Repo-Commit", "a" * 40)):
                self.send_header(*header)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_downloaded_quietly_and_once(hub, tmp_path):
    source = """
import os
from ctxlab.core.backends.models import load_model, model_states
print(sorted(load_model("lab/tiny", os.listdir)), model_states()["lab/tiny"].status)
"""
    environment = {
        "HF_HOME": str(tmp_path),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_OFFLINE": "0",
    }
    first = run_python(source, **environment)
    assert first.stdout == "['config.json', 'model.safetensors', 'tokenizer.json'] ready\n"
    assert "%" not in first.stderr
    hub.paths.clear()
    assert run_python(source, **environment).stdout == first.stdout
    assert not hub.paths


def test_with_no_network_and_no_model_the_error_says_what_to_do_and_cached_text_needs_neither(tmp_path):
    source = """
import sys
from ctxlab.core.backends.cache import MemoryCache
from ctxlab.core.text.keys import text_key
from ctxlab.core.backends.embedding import SentenceTransformerEmbedding
from ctxlab.core.backends.models import model_states
from ctxlab.core.errors import ModelUnavailableError
cache = MemoryCache()
cache.put_many("embedding:sentence-transformers/all-MiniLM-L6-v2", {text_key("seen"): bytes(8)})
embedding = SentenceTransformerEmbedding(cache=cache)
assert embedding.encode(["seen"]).shape == (1, 2)
try:
    embedding.encode(["new"])
except ModelUnavailableError:
    print(model_states())
assert "torch" not in sys.modules
"""
    said = run_python(source, HF_HOME=str(tmp_path), HF_HUB_OFFLINE="1").stdout
    assert "status='failed'" in said
    assert "hf download Xenova/all-MiniLM-L6-v2" in said


def test_a_failed_load_can_be_tried_again_and_then_happens_once(tmp_path):
    attempts = []

    def build(folder):
        attempts.append(model_states()[str(folder)].status)
        if len(attempts) == 1:
            raise OSError("damaged file")
        return object()

    with pytest.raises(ModelUnavailableError, match="damaged file"):
        load_model(str(tmp_path), build)
    assert model_states()[str(tmp_path)].status == "failed"
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: load_model(str(tmp_path), build), range(8)))) == 1
    assert attempts == ["loading", "loading"]


@pytest.mark.model
def test_embeddings_are_unit_vectors_in_the_order_given(capsys):
    vectors = SentenceTransformerEmbedding().encode(["a cat", "tax law \ud83d " * 200, "a kitten", "", "a cat"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[4] > vectors[0] @ vectors[2] > 0.6 > vectors[0] @ vectors[1]
    assert capsys.readouterr().out == ""


@pytest.mark.model
def test_the_default_embedding_gives_the_vectors_of_sentence_transformers():
    texts = ["a cat", "", "  Naïve CAFÉ: 予算は9万円 👍\n", "The tax law of 1986. " * 80]
    original = load_model("sentence-transformers/all-MiniLM-L6-v2", embedding._Encoder)
    assert SentenceTransformerEmbedding().encode(texts) == pytest.approx(original(texts), abs=1e-5)


def test_any_embedding_gives_unit_vectors_or_a_clear_error():
    class Lists:
        def encode(self, texts):
            return [[3, 4]]

    assert embed(Lists(), ["a"])[0] == pytest.approx([0.6, 0.8])
    with pytest.raises(SpecError, match="one vector each"):
        embed(Lists(), ["a", "b"])


@pytest.mark.model
@pytest.mark.parametrize(("name", "adapted"), [(ENGLISH_NLI, True), ("cross-encoder/nli-deberta-v3-xsmall", False)])
def test_any_nli_model_finds_a_conflict_but_only_an_adapted_one_a_replacement(name, adapted):
    pairs = [("The rent is $900.", "The rent is $950."), ("I own two dogs.", "I own a pet \ud83d.")]
    changed, entailed = (NLIModel(name, MemoryCache()).predict(pairs) > 0).tolist()
    assert (changed, entailed[0]) == ([True, adapted], False)


@pytest.mark.model
def test_the_adapters_were_fitted_on_todays_pairs():
    from safetensors import safe_open

    from benchmarks.contradictions.fit import pairs_digest

    assert {safe_open(path, "np").metadata()["pairs"] for path in ADAPTERS.values()} == {pairs_digest()}


@pytest.mark.model
def test_the_default_models_need_no_torch():
    source = """
import sys, ctxlab
assert ctxlab.DeltaPrune().filter_chunks(["The port is 80.", "The port is 90."]).has_conflicts
assert "torch" not in sys.modules
"""
    run_python(source)


def test_cancelled_work_is_kept():
    cache, ran = MemoryCache(), []
    items = [(letter * BATCH_CHARS,) for letter in "abc"]

    def run(batch):
        ran.extend(batch)
        return np.ones((len(batch), 2))

    def cancel(label, done, total):
        if done == 2:
            raise CancelledError

    with pytest.raises(CancelledError):
        run_cached(items, run, cache, "test", "Working", cancel)
    assert run_cached(items, run, cache, "test", "Working", cancel).shape == (3, 2)
    assert ran == items


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("I live in Los Angeles, near the café on La Brea.", "english"),
        ("x = 5 → 👍", "english"),
        ("APIのポートは8080です。", "japanese"),
        ("Mi presupuesto es de 500 euros.", "other"),
        ("Ich habe kein Auto.", "other"),
        ("Я живу в Москве.", "other"),
        ("我住在北京。", "other"),
        ("ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ", "unreadable"),
    ],
)
def test_language(text, language):
    assert language_of(text) == language
