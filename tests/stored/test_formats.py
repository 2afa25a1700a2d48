"""What each released format stored still opens, whole."""

import json
import math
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
from rashomon.tracking import registry
from rashomon.tracking.formats import read_group
from rashomon.tracking.schemas import FORMAT
from rashomon.tracking.store import open_store
from rashomon.training.loop import _Fit

UPGRADES = {1: {"data.split": "annotator"}}  # The defaults that have changed since; see CHANGELOG.md.
LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def only(version):
    return pytest.mark.parametrize("version", [version])


@pytest.fixture(params=range(1, FORMAT + 1))
def version(request):
    return request.param


@pytest.fixture
def expected(version, tmp_path, monkeypatch):
    """The stored folder becomes the current one. Gives what the release that wrote it answered."""
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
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


def assert_same_columns(now, file):
    """A later release may give more columns."""
    then = pd.read_csv(file)
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-5)


def group(reference):
    return read_group(registry.resolve(open_store(), reference).run, reference)


def test_versions_compare_predict_and_roll_back_as_they_did(expected):
    comparison = rashomon.compare("tone/1", "tone@champion").comparison
    np.testing.assert_allclose([comparison.metrics["f1"].a, comparison.metrics["f1"].b], expected["f1"])
    np.testing.assert_allclose(
        comparison.maps.examples["confidence_change"], expected["confidence_change"], atol=1e-6
    )
    rashomon.predict("tone/2", "ratings.csv", out="now.csv")
    assert_same_columns(pd.read_csv("now.csv"), "predicted.csv")
    assert rashomon.rollback("tone").reasons == ["tone/1 is the champion again."]
    description = registry.resolve(open_store(), "tone/1").description
    assert description.startswith("Restored as champion")
    assert description.count("batch_size 16") == 1 and "# tone" not in description


def test_a_sweep_continues(expected, version):
    swept = rashomon.sweep("recipe.yaml", trials=3, overrides=UPGRADES.get(version))
    assert [trial.run_id for trial in swept.trials[:2]] == expected["trials"]
    description = open_store().client.get_run(swept.run_id).data.tags["mlflow.note.content"]
    assert "is the best of 3" in description and " of 2" not in description


def test_an_interrupted_seed_continues_from_its_checkpoint(expected, version, monkeypatch):
    trained, run_epoch = [], _Fit.run_epoch
    monkeypatch.setattr(
        _Fit, "run_epoch", lambda fit, *given: trained.append(len(fit.epochs)) or run_epoch(fit, *given)
    )
    resumed = rashomon.train("recipe.yaml", seeds=1, overrides=UPGRADES.get(version))
    assert (resumed.seeds[0].epochs, trained) == (2, [1])


@only(1)
def test_format_1_tells_its_steps_its_split_and_its_seen_texts(expected):
    stored = group("tone/1")
    rows = len(stored.corpus.splits["train"].rows)
    assert [(seed.epochs, seed.steps) for seed in stored.seeds] == [(2, 2 * math.ceil(rows / 16))] * 2
    assert (stored.recipe["data.split"], stored.metric) == ("annotator", "f1")

    with closing(sqlite3.connect("mlflow.db")) as database, database:  # Its texts are all different.
        changed = database.execute(
            "update params set value = '0.97' where key = 'count.test_texts_seen_share' and run_uuid = ?",
            [stored.run_id],
        )
        assert changed.rowcount == 1
    assert [listed.metrics.get("test_seen/share") for listed in rashomon.list_models().versions] == [
        0.97,
        None,
    ]


@only(2)
def test_an_ordinal_model_of_pairs_and_an_imported_table_open_whole(expected):
    stored = group("scale/1")
    corpus = stored.corpus
    assert (corpus.task, corpus.labels) == ("ordinal", ("1", "2", "3", "4"))
    assert corpus.text_columns == ("question", "answer")
    assert set(corpus.splits["train"].rows["slice:topic"]) == {"a", "b"}
    assert set(corpus.adaptation.rows["annotator"]).isdisjoint(corpus.splits["train"].rows["annotator"])
    assert [split.fingerprint for split in stored.inherited] == [
        group("tone/1").corpus.splits["train"].fingerprint
    ]

    headline = rashomon.compare("guess/1", "scale/1").comparison.headline
    # Every text has the same annotators, so the mean over texts is the mean over ratings.
    always_2 = (pd.read_csv("splits/test.csv")["label"] - 2).abs().mean() / 4
    assert headline.metric == "absolute_distance"
    assert (*headline.a, *headline.b) == pytest.approx((always_2, expected["absolute_distance"]))

    rashomon.predict("scale/1", "pairs.csv", out="now.csv")
    assert_same_columns(pd.read_csv("now.csv"), "predicted-pairs.csv")
