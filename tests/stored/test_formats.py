"""What each released format stored still opens, whole."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow.store.db.utils import _upgrade_db
from sqlalchemy import create_engine

import rashomon
from rashomon.training.loop import _Fit

UPGRADE = {"data.split": "annotator"}  # The default when format 1 was written; see CHANGELOG.md.
LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*.tar.xz")), ids=lambda path: path.name)
def expected(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RASHOMON_STATE", str(tmp_path / "state"))
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        for table, column in LOCATIONS.items():
            database.execute(
                f"update {table} set {column} = replace({column}, '/tmp/rashomon-fixture', ?)",
                [str(tmp_path)],
            )
    _upgrade_db(create_engine(f"sqlite:///{tmp_path}/mlflow.db"))  # As `mlflow db upgrade` does.
    return json.loads(Path("expected.json").read_text())


def test_versions_compare_predict_and_roll_back_as_they_did(expected):
    comparison = rashomon.compare("tone/1", "tone@champion").comparison
    np.testing.assert_allclose([comparison.metrics["f1"].a, comparison.metrics["f1"].b], expected["f1"])
    np.testing.assert_allclose(
        comparison.maps.examples["confidence_change"], expected["confidence_change"], atol=1e-6
    )
    rashomon.predict("tone/2", "ratings.csv", out="now.csv")
    now = pd.read_csv("now.csv").drop(columns="label")  # The input's own columns now come back too.
    pd.testing.assert_frame_equal(now, pd.read_csv("predicted.csv"), atol=1e-5)
    assert rashomon.rollback("tone").reasons == ["tone/1 is the champion again."]


def test_a_sweep_continues(expected):
    swept = rashomon.sweep("recipe.yaml", trials=3, overrides=UPGRADE)
    assert [trial.run_id for trial in swept.trials[:2]] == expected["trials"]


def test_an_interrupted_seed_continues_from_its_checkpoint(expected, monkeypatch):
    trained, run_epoch = [], _Fit.run_epoch
    monkeypatch.setattr(
        _Fit, "run_epoch", lambda fit, *given: trained.append(len(fit.epochs)) or run_epoch(fit, *given)
    )
    resumed = rashomon.train("recipe.yaml", seeds=1, overrides=UPGRADE)
    assert (resumed.seeds[0].epochs, trained) == (2, [1])
