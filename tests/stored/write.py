"""Writes the fixture of a new format version: `PYTHONPATH=.:tests python tests/stored/write.py N`.

It holds one of everything that a user can store. A fixture is never rewritten once it is released.
"""

import json
import os
import shutil
import sqlite3
import sys
import tarfile
from contextlib import chdir, closing, suppress
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from tiny import CUES, WORDS, ratings

import rashomon
from benchmarks.synthetic import write_encoder
from rashomon.training import checkpoints, loop

FOLDER = Path("/tmp/rashomon-fixture")
RECIPE = """data: {path: ratings.csv, annotator: annotator}
model: {encoder: encoder}
train: {seeds: 2, epochs: 2, batch_size: 16, learning_rate: 2e-2, precision: fp32}
"""
SCALE_RECIPE = """data:
  path: pairs.csv
  text: [question, answer]
  annotator: annotator
  ordinal: true
  slices: [topic]
  split: new_annotators
model: {encoder: "models:/tone/1", architecture: personal}
train: {seeds: 1, epochs: 1, batch_size: 16, learning_rate: 2e-2, precision: fp32}
"""


def store_classifiers() -> dict:
    """Two versions that have each been the champion, and their comparison."""
    rashomon.train("recipe.yaml", register="tone")
    rashomon.train("recipe.yaml", register="tone", overrides={"model.architecture": "user_identifier"})
    for number in (1, 2):
        rashomon.promote(f"tone/{number}", override="a fixture")
    comparison = rashomon.compare("tone/1", "tone/2").comparison
    rashomon.predict("tone/2", "ratings.csv", out="predicted.csv")
    return {
        "f1": [comparison.metrics["f1"].a, comparison.metrics["f1"].b],
        "confidence_change": comparison.maps.examples["confidence_change"].tolist(),
    }


def store_scale() -> dict:
    """Ordinal labels on pairs of texts, with a slice and new annotators, and an imported table of labels."""
    rows = [
        {
            "question": WORDS[text],
            "answer": CUES[text % 3],
            "topic": "ab"[text % 2],
            "annotator": f"a{person}",
            "label": 1 + text % 3 + person % 2,
        }
        for text in range(40)
        for person in range(10)
    ]
    pd.DataFrame(rows).to_csv("pairs.csv", index=False)
    Path("scale.yaml").write_text(SCALE_RECIPE)
    trained = rashomon.train("scale.yaml", register="scale")
    rashomon.predict("scale/1", "pairs.csv", out="predicted-pairs.csv")
    rashomon.export("scale/1", to="splits", out="splits")
    pd.read_csv("splits/test.csv")[["id"]].assign(prediction=2).to_csv("always-2.csv", index=False)
    rashomon.import_runs("always-2.csv", like="scale/1", register="guess")
    return {"absolute_distance": trained.metrics["test/absolute_distance"]}


def store_interrupted_seed() -> None:
    stop = patch.object(loop._Fit, "finish", side_effect=KeyboardInterrupt)
    with stop, patch.object(checkpoints, "SHARE_OF_TIME", 1e9), suppress(KeyboardInterrupt):
        rashomon.train("recipe.yaml", seeds=1)


def fill() -> None:
    size = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    write_encoder(Path("encoder"), "bert", [*WORDS, *CUES], max_position_embeddings=64, **size)
    ratings(240).to_csv("ratings.csv", index=False)
    Path("recipe.yaml").write_text(RECIPE)
    expected = store_classifiers() | store_scale()
    expected["trials"] = [trial.run_id for trial in rashomon.sweep("recipe.yaml", trials=2).trials]
    store_interrupted_seed()
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name(f"format-{sys.argv[1]}.tar.xz")
    FOLDER.mkdir()
    os.environ["RASHOMON_STATE"] = str(FOLDER / "state")
    with chdir(FOLDER):
        fill()
        with closing(sqlite3.connect("mlflow.db", isolation_level=None)) as database:
            database.execute("update tags set value = 'somewhere 1 0.0' where key = 'rashomon.process'")
            database.execute("vacuum")
        # Pages are output, and never read back. Nor is a claim, which names the place where the store was.
        unread = [*Path().rglob("*.html"), *Path().glob("state/checkpoints/*/store"), Path("state/locks")]
        # A model's copy of the code is most of the size, and is not what opens the model here.
        for path in [*unread, *Path().glob("mlruns/**/code")]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        with tarfile.open(archive, "x:xz") as file:
            file.add(".")
    shutil.rmtree(FOLDER)
