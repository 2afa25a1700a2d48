"""Synthetic workloads with the shapes of real encoders. Importing this module loads no torch."""

import pickle
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rashomon.spec.recipe import Recipe
from rashomon.spec.records import ROW_COLUMNS, Corpus, Split

LABELS = ("a", "b", "c")


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    batch_size: int
    mean_tokens: int
    most_tokens: int
    words: int = 50_261
    texts: tuple[int, int, int] = (4096, 1024, 1024)
    """For training, validation and test."""
    family: str = "roberta"
    settings: dict[str, Any] = field(default_factory=lambda: {"type_vocab_size": 1})
    """Further keys of the encoder's config.json."""


BASE = Shape(layers=12, hidden=768, batch_size=32, mean_tokens=37, most_tokens=192)
DEBERTA = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_biased_input": False}
DEBERTA_V3 = {**DEBERTA, "position_buckets": 256, "share_att_key": True, "norm_rel_ebd": "layer_norm"}
MODERNBERT = {"intermediate_size": 1152, "cls_token_id": 0, "sep_token_id": 2}
SHAPES = {
    "base": BASE,
    "mpnet": replace(BASE, family="mpnet", settings={}),
    "deberta": replace(BASE, family="deberta", settings=DEBERTA),
    "deberta-v3": replace(BASE, family="deberta-v2", settings=DEBERTA_V3),
    "modernbert": replace(BASE, layers=22, family="modernbert", settings=MODERNBERT),
    "large": Shape(layers=24, hidden=1024, batch_size=8, mean_tokens=30, most_tokens=128),
    "tiny": Shape(
        layers=1,
        hidden=64,
        batch_size=16,
        mean_tokens=9,
        most_tokens=32,
        words=60,
        texts=(64, 32, 32),
    ),
}


@dataclass(frozen=True, eq=False)
class Workload:
    recipe: Recipe
    corpus: Corpus

    @staticmethod
    def load(folder: Path) -> "Workload":
        return pickle.loads((folder / "workload.pickle").read_bytes())

    def save(self, folder: Path) -> None:
        (folder / "workload.pickle").write_bytes(pickle.dumps(self))

    def first_batches(self, count: int) -> "Workload":
        """Moves the other training rows to a split of their own, where their words still count as in use."""
        train = self.corpus.splits["train"]
        order = np.random.default_rng(0).permutation(len(train.rows))
        kept, rest = (
            Split(train.rows.iloc[part].reset_index(drop=True), train.targets[part], "")
            for part in np.split(order, [count * self.recipe.train.batch_size])
        )
        splits = {**self.corpus.splits, "train": kept}
        if len(rest.rows):
            splits["unused"] = rest
        return replace(self, corpus=replace(self.corpus, splits=splits))


def write_workload(name: str, folder: Path, epochs: int = 3) -> dict[str, Any]:
    """Writes a random encoder and a `Workload`, and the same as `texts.csv` and `recipe.yaml` for commands.

    Words are drawn evenly, so nearly all of the vocabulary is in use and leaving rows out gains us little.
    A text's first word is its label, so that a contender which does not learn shows in its score.
    """
    from benchmarks.synthetic import random_texts, write_encoder

    shape = SHAPES[name]
    words = [f"w{index}" for index in range(shape.words - len(LABELS))]
    sizes = {
        "num_hidden_layers": shape.layers,
        "hidden_size": shape.hidden,
        "num_attention_heads": shape.hidden // 64,
        "intermediate_size": 4 * shape.hidden,
        "max_position_embeddings": 514,
    }
    encoder = write_encoder(folder / "encoder", shape.family, [*words, *LABELS], **sizes | shape.settings)
    splits = {}
    tables = []
    for seed, (split, count) in enumerate(zip(("train", "validation", "test"), shape.texts, strict=True)):
        classes = np.random.default_rng([seed, 1]).integers(len(LABELS), size=count)
        labels = np.array(LABELS)[classes]
        endings = random_texts(words, count, shape.mean_tokens - 1, shape.most_tokens - 1, seed)
        table = pd.DataFrame({"text": [f"{a} {b}" for a, b in zip(labels, endings, strict=True)]})
        targets = np.eye(len(LABELS), dtype=np.float32)[classes]
        splits[split] = Split(table.reindex(columns=ROW_COLUMNS, fill_value=""), targets, split)
        tables.append(table.assign(label=labels))
    pd.concat(tables).to_csv(folder / "texts.csv", index=False)
    recipe = Recipe.model_validate(
        {
            "data": {"path": str(folder / "texts.csv")},
            "model": {"encoder": encoder},
            "train": {"batch_size": shape.batch_size, "learning_rate": 5e-5, "epochs": epochs},
        }
    )
    (folder / "recipe.yaml").write_text(recipe.to_yaml())
    Workload(recipe, Corpus("multi_class", LABELS, splits)).save(folder)
    return {**vars(shape), "epochs": epochs}
