"""Small trainings whose numbers are pinned. `python -m pinned.cases` prints them for `expected.json`.

They use only what users have, with the changelog's upgrade steps where a default has changed.
Each corpus comes with its splits, which keeps the pins apart from how rows are divided.
"""

import io
import json
import os
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml
from tiny import CUES, ratings, tiny_encoder
from tokenizers.pre_tokenizers import Whitespace

import rashomon
from rashomon import cli
from rashomon.data.synthetic import write_valueeval24

SPLIT_SIZES = {"train": 192, "validation": 64, "test": 96}
TRAININGS = {
    "baseline": {},
    "user_id": {"model.architecture": "user_id"},
    "user_identifier": {"model.architecture": "user_identifier", "model.encoder": "roberta"},
    "hubi_medium": {"model.architecture": "hubi_medium"},
    "frozen": {"model.architecture": "hubi_medium", "model.frozen": True},
    "padded": {"model.encoder": "deberta-v2"},
    "multi_label": {
        "data.label": CUES,
        "data.label_encoding": "multi_hot",
        "upsampling.labels": ["bad"],
        "upsampling.factor": 2,
    },
    "values": {
        "data": {"format": "valueeval24", "path": "values", "context": 1},
        "model.encoder": "values-encoder",
    },
}
COMPARED_FIGURES = ("a", "b", "difference", "test", "p_value", "effect_size", "verdict")


def write_inputs():
    """The corpora, the encoders and the recipe, in the current folder."""
    table = ratings(2 * sum(SPLIT_SIZES.values())).drop_duplicates("text")
    table = table.assign(**{cue: (table["label"] == cue).astype(int) for cue in CUES})
    start = 0
    for split, size in SPLIT_SIZES.items():
        table[start : start + size].to_csv(f"{split}.csv", index=False)
        start += size
    for family in ("bert", "roberta", "deberta-v2"):
        tiny_encoder(Path(family), family)

    write_valueeval24(Path("values"), documents=30, labelled_test=True)
    sentences = Path("values/training-english/sentences.tsv").read_text()
    words = sorted({word for word, _ in Whitespace().pre_tokenize_str(sentences)})
    tiny_encoder(Path("values-encoder"), "roberta", words)

    recipe = {
        "data": {"path": {split: f"{split}.csv" for split in SPLIT_SIZES}, "annotator": "annotator"},
        "model": {"encoder": "bert"},
        "train": {"epochs": 3, "batch_size": 16, "learning_rate": 5e-3, "precision": "fp32"},
    }
    Path("pinned.yaml").write_text(yaml.safe_dump(recipe))


def training(name):
    """One seed's curves and scores."""
    (seed,) = rashomon.train("pinned.yaml", seeds=1, overrides=TRAININGS[name]).seeds
    return {
        "curves": {key: list(seed.curves[key]) for key in ("train/loss", "validation/f1")},
        "scores": {key: value for key, value in seed.metrics.items() if "_by_label/" not in key},
    }


def comparison():
    """What `compare` says of the baseline and `user_id`, with four seeds each."""
    for name in ("baseline", "user_id"):
        overrides = TRAININGS[name] | {"train.epochs": 6}
        rashomon.train("pinned.yaml", seeds=4, register="pinned", overrides=overrides)
    with redirect_stdout(io.StringIO()) as printed:
        assert cli.main(["compare", "pinned/1", "pinned/2", "--out", "report", "--json"]) == 0
    found = json.loads(printed.getvalue())

    figures = {}
    for name, tested in (found["metrics"] | found["labels"]).items():
        figures[name] = {figure: tested[figure] for figure in COMPARED_FIGURES}
    for table, key in (("annotators", "annotator"), ("labels", "label")):
        rows = pd.read_csv(f"report/{table}.csv").sort_values(key)
        changes = ["confidence_change", "variability_change", "correctness_change", "q_value"]
        figures[f"{table} map"] = rows[changes].to_dict("list")
    return figures


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["RASHOMON_STATE"] = folder
        write_inputs()
        results = {"trainings": {name: training(name) for name in TRAININGS}, "comparison": comparison()}
    rounded = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 6))
    print(json.dumps(rounded, indent=1))
