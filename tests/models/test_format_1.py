"""A model of format 1 has an entry file that imports this package's modules by their names of that time."""

import tarfile
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

import rashomon  # noqa: F401 (The entry file then runs on this copy, not on the one that it carries.)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format 1")
    with tarfile.open(Path(__file__).parents[1] / "stored/format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def model(store):
    (described,) = (file for file in store.rglob("classifier.json") if "user_identifier" in file.read_text())
    (described.parents[2] / "code").mkdir()
    return mlflow.pyfunc.load_model(str(described.parents[2]))


def test_it_gives_the_answers_that_it_gave_then(store, model):
    answers = model.predict(pd.read_csv(store / "ratings.csv")[["text", "annotator"]])
    expected = pd.read_csv(store / "predicted.csv")
    assert answers["prediction"].tolist() == expected["prediction"].tolist()
    np.testing.assert_allclose(answers.filter(like="p("), expected.filter(like="probability_"), atol=1e-5)


def test_an_unknown_annotator_still_gets_the_panels_mean_logits(model):
    people = ["stranger", "a0", "a1", "a2", "a3", "a4", "a5"]
    answers = model.predict(pd.DataFrame({"text": "w1 w2 good", "annotator": people}))
    stranger, *panel = answers.filter(like="p(").to_numpy()
    geometric_mean = np.exp(np.log(panel).mean(axis=0))
    np.testing.assert_allclose(stranger, geometric_mean / geometric_mean.sum(), atol=2e-7)
    assert answers["unseen_annotator"].tolist() == [True] + [False] * 6
