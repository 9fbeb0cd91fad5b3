"""Fit the judge's adapters on the model-written pairs: python -m benchmarks.contradictions.fit

Each line of a file in `pairs/` holds an earlier statement and then, after ` | `, later ones, each with a label:

    R  it replaces all that the earlier one says
    K  it conflicts, but the earlier one must be kept: that says more, or the conflict is only implied
    ?  it conflicts, and nobody decided between R and K
    -  both hold

`context >> statement` gives a statement its context. A line such as `@assistant` says who speaks from there on.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save_file
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from ctxlab.core.backends.deberta import MAX_TOKENS
from ctxlab.core.backends.models import load_model
from ctxlab.core.backends.nli import ENGLISH_NLI, LABELS, MULTILINGUAL_NLI, adapter_for
from ctxlab.core.conflicts.claims import reading
from ctxlab.core.conflicts.judge import judge_input
from ctxlab.core.text.english import NEGATIONS, words_of

PAIRS = Path(__file__).with_name("pairs")
OTHER_LANGUAGES = "other_languages.txt"
RANK = 8
FROZEN_LAYERS = 4  # the lowest layers get no adapter, which saves a third of the backward pass
BATCH = 16
LEARNING_RATE = 1e-3
EPOCHS = 2
SMOOTHING = 0.01  # some labels are debatable, and this keeps confidences from all reading 1.00
ENGLISH_SHARE = 0.2  # of the English pairs, the share that the multilingual model sees in each epoch


class Example(NamedTuple):
    speaker: str
    earlier: str
    later: str
    label: str


def read_pairs(path: Path) -> Iterator[Example]:
    speaker = "user"
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("@"):
            speaker = line[1:]
        else:
            earlier, *laters = line.split(" | ")
            yield from (Example(speaker, earlier, later[2:], later[0]) for later in laters)


def pairs_digest() -> str:
    """A hash of the pairs as the judge reads them. An adapter records it, so a test can tell that it is stale."""
    examples = [example for path in sorted(PAIRS.glob("*.txt")) for example in read_pairs(path)]
    return hashlib.sha256(repr([(_texts(example), example.label) for example in examples]).encode()).hexdigest()


def _texts(example: Example) -> tuple[str, str]:
    earlier, later = (reading(*side.rpartition(" >> ")[::2]) for side in (example.earlier, example.later))
    return judge_input(example.speaker, earlier, later)


def _varied(example: Example, others: list[Example], chance: random.Random) -> Example:
    """The example as a scan might meet it: as a bare clause, after an unrelated sentence, or in the other order."""
    speaker, *sides, label = example
    negated = not NEGATIONS.isdisjoint(words_of(" ".join(sides)))
    if speaker != "system" and chance.random() < 0.25 and (label != "-" or not negated):
        sides, label = sides[::-1], "-" if label == "-" else "?"
    for position, side in enumerate(sides):
        if chance.random() < 0.3:
            side = side.rstrip(".") if side.endswith(".") else side + "."
        if " >> " not in side and len(side) < 45 and speaker != "document" and chance.random() < 0.15:
            side = f"{chance.choice(others).later.rpartition(' >> ')[2]} >> {side}"
        sides[position] = side
    return Example(speaker, sides[0], sides[1], label)


def _batches(examples: list[Example], chance: random.Random) -> list[list[Example]]:
    """One epoch, in batches of similar length. NLI models take unrelated texts for conflicts, so some are added."""
    unrelated = [
        example._replace(later=chance.choice(examples).later, label="-")
        for example in chance.sample(examples, len(examples) // 20)
    ]
    varied = [_varied(example, examples, chance) for example in examples + unrelated]
    varied.sort(key=lambda example: len(example.earlier + example.later) * chance.uniform(0.85, 1.15))
    batches = [varied[start : start + BATCH] for start in range(0, len(varied), BATCH)]
    chance.shuffle(batches)
    return batches


class LowRank(torch.nn.Module):
    """A frozen linear layer plus a trainable low-rank update (LoRA)."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        self.down = torch.nn.Parameter(torch.randn(RANK, layer.in_features) / layer.in_features**0.5)
        self.up = torch.nn.Parameter(torch.zeros(layer.out_features, RANK))

    def forward(self, inputs: torch.Tensor) -> Any:
        return self.layer(inputs) + inputs @ self.down.T @ self.up.T


def _loss(logits: torch.Tensor, batch: list[Example]) -> torch.Tensor:
    def mean_loss(scores: torch.Tensor, yes: str, no: str) -> torch.Tensor:
        targets = torch.tensor([1 - SMOOTHING if example.label in yes else SMOOTHING for example in batch])
        counted = torch.tensor([float(example.label in yes + no) for example in batch])
        return binary_cross_entropy_with_logits(scores, targets, counted)

    entailment, neutral, contradiction = logits.T  # read as `NLIModel.predict` reads them
    conflict = contradiction - torch.logaddexp(entailment, neutral)
    return mean_loss(conflict, "RK?", "-") + mean_loss(entailment - neutral, "R", "K")


def _near_positions_only(layer: Any, whole: Any, span: int, query: Any, key: Any, at: Any, table: Any, by: int) -> Any:
    """Halves the time with the same output: a text of 30 tokens can use only 60 of DeBERTa's 512 distances."""
    length = key.size(-2)
    reach = layer.pos_ebd_size = length if length <= span // 2 else span  # farther ones are put into buckets
    return whole(query, key, at, table[span - reach : span + reach], by)


def fit(model_name: str, batches: list[list[Example]]) -> None:
    """Train one adapter and write it into the package."""
    torch.manual_seed(0)
    folder = load_model(model_name, Path)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
    columns = [model.config.label2id[label] for label in LABELS]
    for name, layer in list(model.named_modules()):
        if isinstance(layer, torch.nn.Linear) and ".layer." in name and int(name.split(".")[3]) >= FROZEN_LAYERS:
            model.set_submodule(name, LowRank(layer))
        elif name.endswith("attention.self"):
            whole = layer.disentangled_attention_bias
            layer.disentangled_attention_bias = partial(_near_positions_only, layer, whole, layer.pos_ebd_size)
    model.classifier.requires_grad_(True)
    trained = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    optimizer = torch.optim.AdamW(trained.values(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, len(batches), pct_start=0.08, anneal_strategy="linear", cycle_momentum=False
    )
    losses = []
    for step, batch in enumerate(batches, 1):
        first, second = map(list, zip(*map(_texts, batch), strict=True))
        tokens = tokenizer(first, second, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        loss = _loss(model(**tokens).logits[:, columns], batch)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(trained.values(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if step % 50 == 0:
            print(f"{model_name}: step {step} of {len(batches)}, loss {sum(losses[-50:]) / 50:.3f}", flush=True)
    tensors = {name: weights.detach().half() for name, weights in trained.items()}
    adapter = adapter_for(json.loads((folder / "config.json").read_text(encoding="utf-8"))["_name_or_path"])
    save_file(tensors, str(adapter), {"model": model_name, "pairs": pairs_digest()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=("english", "multilingual"))
    options = parser.parse_args()
    chance = random.Random(0)
    english = [
        pair for path in sorted(PAIRS.glob("*.txt")) if path.name != OTHER_LANGUAGES for pair in read_pairs(path)
    ]
    if options.only != "multilingual":
        fit(ENGLISH_NLI, [batch for _ in range(EPOCHS) for batch in _batches(english, chance)])
    if options.only != "english":
        chance = random.Random(0)
        others, share = list(read_pairs(PAIRS / OTHER_LANGUAGES)), int(ENGLISH_SHARE * len(english))
        epochs = [_batches(others + chance.sample(english, share), chance) for _ in range(EPOCHS)]
        fit(MULTILINGUAL_NLI, [batch for epoch in epochs for batch in epoch])


if __name__ == "__main__":
    main()
