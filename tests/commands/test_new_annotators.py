"""What `train` reports for new annotators is what `predict --ratings` gives them."""

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score
from tiny import CUES, ratings

import rashomon

LABELS = ["rude", "odd"]


def write_ratings():
    """Half of the people find bad texts rude. A third find good ones odd, and the others plain ones."""
    table = pd.merge(ratings(160)[["text"]].drop_duplicates(), pd.Series(range(15), name="person"), "cross")
    cue = table["text"].str.split().str[-1].map(CUES.index)
    table["rude"] = ((cue == 0) & (table["person"] % 2 == 0)).astype(int)
    table["odd"] = (cue == np.where(table["person"] % 3 == 0, 2, 1)).astype(int)
    table.assign(annotator="p" + table.pop("person").astype(str)).to_csv("several.csv", index=False)


def stored_examples(run_id, split):
    file = mlflow.artifacts.download_artifacts(run_id=run_id, artifact_path=f"examples/{split}.parquet")
    table = pd.read_parquet(file).rename(columns=lambda name: name.removeprefix("gold:"))
    return table[["text", "annotator", *LABELS]].astype(dict.fromkeys(LABELS, int))


def test_fitted_annotators_are_answered_as_they_were_scored_with_thresholds_of_their_own(workspace):
    write_ratings()
    settings = {
        "data.path": "several.csv",
        "data.label": LABELS,
        "data.label_encoding": "multi_hot",
        "data.split": "new_annotators",
        "model.architecture": "personal",
        "train.class_weights": "balanced",
        "train.epochs": 4,
    }
    trained = rashomon.train("recipe.yaml", seeds=1, register="several", overrides=settings)
    (seed,) = trained.seeds
    assert np.abs(np.subtract(seed.adapted_thresholds, seed.thresholds)).max() > 0.05

    test = stored_examples(trained.run_id, "test")
    given = stored_examples(trained.run_id, "adaptation")
    for count, known in ((0, None), (20, given)):
        answers = rashomon.predict("several/1", test[["text", "annotator"]], ratings=known)["prediction"]
        decisions = [[label in answer for label in LABELS] for answer in answers]
        precision = precision_score(test[LABELS], decisions, average="macro", zero_division=0)
        recall = recall_score(test[LABELS], decisions, average="macro")
        f1 = 2 * precision * recall / (precision + recall)
        assert f1 == pytest.approx(trained.metrics[f"test_after_{count}/f1"])
    assert trained.metrics["test_after_20/f1"] > trained.metrics["test_after_0/f1"]
