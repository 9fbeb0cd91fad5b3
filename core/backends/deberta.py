"""Runs a DeBERTa-v3 classifier in NumPy, with a low-rank adapter merged into its weights.

torch and transformers take longer to import than a short chat takes to check. This also leaves the word embeddings,
which are over half of the model, on disk.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxlab.core.backends.batches import Item, Vectors

MAX_TOKENS = 256  # for both texts of a pair; claims are far shorter
_WORDS = "deberta.embeddings.word_embeddings.weight"


class Deberta:
    """Gives the logits for pairs of texts. It is safe across threads.

    Args:
        folder: A checkpoint with `model.safetensors` and `tokenizer.json`.
        adapter: Pairs of tensors `LAYER.up` and `LAYER.down`, whose product is added to that layer's weight, and
            whole tensors that replace the checkpoint's.
    """

    def __init__(self, folder: Path, adapter: Path) -> None:
        from safetensors import safe_open
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        self._config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(MAX_TOKENS)
        checkpoint: Any = safe_open(folder / "model.safetensors", "np")
        self._file = checkpoint
        self._weights: dict[str, Vectors] = {}
        for name in set(checkpoint.keys()) - {_WORDS}:
            with safe_open(folder / "model.safetensors", "np") as file:  # closing it frees the pages that were read
                self._weights[name] = file.get_tensor(name).astype(np.float32)
        updates = {name: tensor.astype(np.float32) for name, tensor in load_file(adapter).items()}
        for name, tensor in updates.items():
            layer, _, kind = name.rpartition(".")
            if kind == "up":
                self._weights[f"{layer}.weight"] += tensor @ updates[f"{layer}.down"]
            elif kind != "down":
                self._weights[name] = tensor
        self._layers = [f"deberta.encoder.layer.{n}." for n in range(self._config["num_hidden_layers"])]
        table = self._norm(self._weights["deberta.encoder.rel_embeddings.weight"], "deberta.encoder")
        table = table[self._buckets(np.arange(1 - MAX_TOKENS, MAX_TOKENS))]
        names = [f"{layer}attention.self.{kind}_proj" for layer in self._layers for kind in ("query", "key")]
        self._distances = {name: self._heads(table, name) for name in names}

    def __call__(self, pairs: Sequence[Item]) -> Vectors:
        tokens = [self._tokenizer.encode(first, second).ids for first, second in pairs]
        edges = np.cumsum([0, *map(len, tokens)])  # the pairs lie end to end, so nothing is spent on padding
        words = self._file.get_slice(_WORDS)
        states = np.concatenate([words[token : token + 1] for ids in tokens for token in ids]).astype(np.float32)
        states = self._norm(states, "deberta.embeddings")
        for layer in self._layers:
            attended = self._attend(states, edges.tolist(), f"{layer}attention.self.")
            if layer is self._layers[-1]:  # only each pair's first token is classified
                attended, states = attended[edges[:-1]], states[edges[:-1]]
            states = self._add(states, attended, f"{layer}attention.output")
            states = self._add(states, _gelu(self._linear(states, f"{layer}intermediate.dense")), f"{layer}output")
        return self._linear(_gelu(self._linear(states, "pooler.dense")), "classifier")

    def _attend(self, states: Vectors, edges: list[int], layer: str) -> Vectors:
        """Disentangled attention: content to content, content to distance, and distance to content."""
        queries, keys, values = (self._heads(states, f"{layer}{kind}_proj") for kind in ("query", "key", "value"))
        attended = np.empty_like(values)
        for start, end in pairwise(edges):
            length, query, key = end - start, queries[:, start:end], keys[:, start:end]
            reach = slice(MAX_TOKENS - length, MAX_TOKENS + length - 1)
            i, j = np.ogrid[:length, :length]
            scores = query @ key.mT
            scores += (query @ self._distances[f"{layer}key_proj"][:, reach].mT)[:, i, i - j + length - 1]
            scores += (key @ self._distances[f"{layer}query_proj"][:, reach].mT)[:, j, i - j + length - 1]
            shares = np.exp((scores - scores.max(-1, keepdims=True)) / (3 * query.shape[-1]) ** 0.5)
            attended[:, start:end] = shares @ values[:, start:end] / shares.sum(-1, keepdims=True)
        return attended.swapaxes(0, 1).reshape(states.shape)

    def _buckets(self, distances: NDArray[np.intp]) -> NDArray[np.intp]:
        """The row of the table for each distance. Far ones share rows, on a logarithmic scale."""
        near, farthest = self._config["position_buckets"] // 2, self._config["max_position_embeddings"] - 1
        far = near + np.ceil(np.log(np.maximum(abs(distances), near) / near) / np.log(farthest / near) * (near - 1))
        return np.asarray(np.where(abs(distances) <= near, distances, np.sign(distances) * far) + 2 * near, np.intp)

    def _heads(self, states: Vectors, name: str) -> Vectors:
        return self._linear(states, name).reshape(len(states), self._config["num_attention_heads"], -1).swapaxes(0, 1)

    def _add(self, states: Vectors, update: Vectors, name: str) -> Vectors:
        return self._norm(states + self._linear(update, f"{name}.dense"), name)

    def _linear(self, states: Vectors, name: str) -> Vectors:
        result = states @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _norm(self, states: Vectors, name: str) -> Vectors:
        centred: Vectors = states - states.mean(-1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(-1, keepdims=True) + self._config["layer_norm_eps"])
        return centred * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Vectors) -> Vectors:
    """The usual approximation by tanh, since NumPy has no erf. It is within 0.0005."""
    return np.asarray((np.tanh((x * x * 0.0356774 + 0.7978846) * x) + 1) * x / 2, np.float32)
