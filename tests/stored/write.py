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

from tiny import CUES, WORDS, ratings

import rashomon
from benchmarks.synthetic import write_encoder
from rashomon.training import checkpoints, loop

FOLDER = Path("/tmp/rashomon-fixture")
RECIPE = """data: {path: ratings.csv, annotator: annotator}
model: {encoder: encoder}
train: {seeds: 2, epochs: 2, batch_size: 16, learning_rate: 2e-2, precision: fp32}
"""


def fill() -> None:
    size = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    write_encoder(Path("encoder"), "bert", [*WORDS, *CUES], max_position_embeddings=64, **size)
    ratings(240).to_csv("ratings.csv", index=False)
    Path("recipe.yaml").write_text(RECIPE)
    rashomon.train("recipe.yaml", register="tone")
    swept = rashomon.sweep("recipe.yaml", trials=2)
    rashomon.train("recipe.yaml", register="tone", overrides={"model.architecture": "user_identifier"})
    for number in (1, 2):
        rashomon.promote(f"tone/{number}", override="a fixture")
    comparison = rashomon.compare("tone/1", "tone/2").comparison
    rashomon.predict("tone/2", "ratings.csv", out="predicted.csv")
    stop = patch.object(loop._Fit, "finish", side_effect=KeyboardInterrupt)
    with stop, patch.object(checkpoints, "SHARE_OF_TIME", 1e9), suppress(KeyboardInterrupt):
        rashomon.train("recipe.yaml", seeds=1)
    expected = {
        "f1": [comparison.metrics["f1"].a, comparison.metrics["f1"].b],
        "confidence_change": comparison.maps.examples["confidence_change"].tolist(),
        "trials": [trial.run_id for trial in swept.trials],
    }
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
        # Reports are output, never read back; and a model's copy of the code is not what opens it here.
        for unread in (*Path().rglob("*.html"), *Path().glob("mlruns/**/code"), Path("state/locks")):
            shutil.rmtree(unread) if unread.is_dir() else unread.unlink()
        with tarfile.open(archive, "x:xz") as file:
            file.add(".")
    shutil.rmtree(FOLDER)
