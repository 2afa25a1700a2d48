"""One trained store that each test gets afresh, and what its registry holds."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import rashomon
from rashomon.spec.policy import Policy

LENIENT = Policy(min_seeds=2)


class Snapshot:
    """A workspace's store as it is now. Restoring it in place keeps its paths, and MLflow's connections."""

    def __init__(self, workspace, folder):
        self.workspace, self.folder = workspace, folder
        _copy_database(workspace.folder, folder)
        shutil.copytree(workspace.folder / "mlruns", folder / "mlruns")

    def restore_database(self):
        _copy_database(self.folder, self.workspace.folder)
        return self.workspace

    def restore(self):
        self.restore_database()
        shutil.rmtree(self.workspace.folder / "mlruns")
        shutil.copytree(self.folder / "mlruns", self.workspace.folder / "mlruns", copy_function=os.link)
        return self.workspace


def _copy_database(source, target):
    with (
        closing(sqlite3.connect(source / "mlflow.db")) as original,
        closing(sqlite3.connect(target / "mlflow.db")) as copy,
    ):
        original.backup(copy)


def train_versions(count):
    """Versions of `tone`, which differ in their rate."""
    for number in range(count):
        overrides = {"train.epochs": 2, "train.batch_size": 32, "train.learning_rate": 1e-2 + number * 3e-3}
        rashomon.train("recipe.yaml", seeds=2, register="tone", overrides=overrides)


def crown(*numbers):
    for number in numbers:
        assert rashomon.promote(f"tone/{number}", override="a test").outcome == "overridden"


def champion(client):
    return int(client.get_registered_model("tone").aliases.get("champion", 0))


def decisions(client, number):
    tags = client.get_model_version("tone", number).tags
    return [json.loads(tags[key]) for key in sorted(tags) if key.startswith("rashomon.decision.")]


def outcomes(client, number):
    return [decision["outcome"] for decision in decisions(client, number)]
