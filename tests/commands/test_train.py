import json
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score
from tiny import tiny_encoder

import rashomon
from rashomon.spec.errors import UserError


def labels_of(table, kind):
    return table.filter(like=f"{kind}:").idxmax(axis=1).str.removeprefix(f"{kind}:")


def test_a_seed_group_is_a_parent_run_with_a_whole_child_for_each_seed(workspace):
    result = rashomon.train("recipe.yaml", seeds=3)
    parent, children = workspace.client.get_run(result.run_id), workspace.runs("seed", "FINISHED")
    assert [run.data.params["seed"] for run in children] == ["42", "43", "44"]
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {result.run_id}
    gold = labels_of(workspace.table(result.run_id, "examples/test.parquet"), "gold")
    for run in children:
        predicted = labels_of(workspace.table(run.info.run_id, "predictions/test.parquet"), "decision")
        assert run.data.metrics["test/f1"] == pytest.approx(f1_score(gold, predicted, average="macro"))
        assert run.data.metrics["test/accuracy"] == pytest.approx(accuracy_score(gold, predicted))
        assert run.data.metrics["test_f1_by_label/good"] == pytest.approx(
            f1_score(gold == "good", predicted == "good")
        )
        curve = workspace.client.get_metric_history(run.info.run_id, "epoch/validation_f1")
        assert [point.step for point in curve] == [1, 2, 3]
        assert run.data.metrics["best_epoch"] == np.argmax([point.value for point in curve]) + 1
        dynamics = workspace.table(run.info.run_id, "dynamics/epoch_3.parquet")
        assert dynamics["id"].equals(workspace.table(result.run_id, "examples/train.parquet")["id"])
    scores = [run.data.metrics["test/f1"] for run in children]
    assert parent.data.metrics["test/f1"] == pytest.approx(np.mean(scores))
    assert parent.data.metrics["test/f1_std"] == pytest.approx(np.std(scores, ddof=1))
    assert parent.data.params["recipe.train.learning_rate"] == "0.005"
    assert torch.__version__.startswith(parent.data.tags["rashomon.version.torch"])
    assert parent.data.tags["rashomon.path"].startswith("cpu, eager, packed") or torch.cuda.is_available()
    assert {given.dataset.name for given in parent.inputs.dataset_inputs} == {"train", "validation", "test"}
    assert not list(Path("state").rglob("*.safetensors"))


@pytest.mark.parametrize(
    "settings",
    [
        {"model.architecture": "baseline"},
        {"model.architecture": "user_id"},
        {"model.architecture": "user_identifier"},
        {"model.architecture": "hubi_medium"},
        {"model.architecture": "hubi_medium", "model.frozen": True},
        {"model.architecture": "personal", "model.frozen_layers": 1},
        {"model.architecture": "user_id", "family": "roberta"},
        {"model.architecture": "user_id", "family": "deberta"},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_the_registered_model_gives_the_best_seeds_logged_predictions_again(workspace, settings):
    encoder = tiny_encoder(workspace.folder / "encoder", settings.pop("family", "bert"))
    result = rashomon.train("recipe.yaml", register="tone", overrides=settings | {"model.encoder": encoder})
    shutil.rmtree(encoder)
    best = max(result.seeds, key=lambda seed: seed.metrics["validation/f1"])
    logged = workspace.table(best.run_id, "predictions/test.parquet")
    examples = workspace.table(result.run_id, "examples/test.parquet")[["text", "annotator"]]
    mlflow.set_tracking_uri(workspace.uri)
    try:
        served = mlflow.pyfunc.load_model("models:/tone/1").predict(examples)
    finally:
        mlflow.set_tracking_uri(None)
    np.testing.assert_allclose(served.filter(like="p("), logged.filter(like="probability:"), atol=1e-5)
    assert served["prediction"].tolist() == labels_of(logged, "decision").tolist()
    assert not list(Path("mlruns").rglob("weights.safetensors"))


def test_an_unseen_annotator_is_marked_and_gets_a_typical_annotators_label(workspace):
    rashomon.train(
        "recipe.yaml",
        seeds=1,
        register="tone",
        overrides={"model.architecture": "user_id", "train.epochs": 8},
    )
    Path("new.csv").write_text("text,annotator\nw1 w2 bad,a0\nw1 w2 bad,a5\nw1 w2 bad,stranger\nNA,\n")
    rashomon.predict("tone/1", "new.csv", out="labelled.csv")
    labelled = pd.read_csv("labelled.csv", keep_default_na=False)
    assert labelled["unseen_annotator"].tolist() == [False, False, True, True]
    assert labelled["prediction"].tolist()[:3] == ["plain", "bad", "bad"]  # Only a0 and a1 shift labels up.
    assert labelled["text"][3] == "NA"
    with pytest.raises(UserError, match="overwrite the input"):
        rashomon.predict("tone/1", "new.csv", out="new.csv")


def test_a_frozen_encoder_can_be_one_that_was_tuned_on_majority_votes(workspace):
    rashomon.train("recipe.yaml", seeds=1, register="votes", overrides={"data.majority_vote": True})
    frozen = {"model.architecture": "hubi_medium", "model.frozen": True, "train.epochs": 8}
    tuned = rashomon.train("recipe.yaml", seeds=1, overrides=frozen | {"model.encoder": "models:/votes/1"})
    untuned = rashomon.train("recipe.yaml", seeds=1, overrides=frozen)
    assert tuned.metrics["test/f1"] > untuned.metrics["test/f1"] + 0.1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data.text": "txt"}, "txt"),
        ({"train.epoch": 2}, "Did you mean 'epochs'"),
        ({"data.min_ratings": 10_000}, "10,000|10000"),
        ({"model.encoder": "nobody/no-such-encoder"}, "Cannot load the encoder"),
        ({"train.loss": "f1"}, "does not suit these labels"),
        ({"upsampling.labels": ["goood"]}, "Did you mean 'good'"),
    ],
)
def test_bad_input_is_refused_before_any_run_starts(workspace, overrides, message):
    with pytest.raises(UserError, match=message):
        rashomon.train("recipe.yaml", register="tone", overrides=overrides)
    assert workspace.runs() == []


def test_a_loss_that_turns_nan_fails_the_run_and_registers_nothing(workspace):
    with pytest.raises(UserError, match="turned NaN"):
        rashomon.train("recipe.yaml", register="tone", overrides={"train.learning_rate": 1e30})
    assert [run.info.status for run in workspace.runs()] == ["FAILED"]
    assert workspace.client.search_model_versions() == []


def test_labels_that_mlflow_refuses_as_keys_are_still_logged_apart(workspace):
    names = {"bad": "a (b), c & d", "plain": "a (b), c + d", "good": "../x/"}
    table = pd.read_csv("ratings.csv")
    table.assign(label=table["label"].map(names)).to_csv("ratings.csv", index=False)
    result = rashomon.train("recipe.yaml", seeds=1)
    keys = workspace.client.get_run(result.run_id).data.metrics
    assert len([key for key in keys if key.startswith("test_f1_by_label/")]) == 3
    assert "test_f1_by_label/../x/" in result.metrics


def test_no_secret_reaches_the_store(workspace, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789abcdef")
    overrides = {"name": "https://me:hunter22@example.org/x?token=s3cr3tvalue hf_0123456789abcdef"}
    rashomon.train("recipe.yaml", seeds=1, register="tone", overrides=overrides)
    stored = b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert b"example.org/x" in stored
    assert not [secret for secret in (b"hunter22", b"s3cr3tvalue", b"hf_0123456789") if secret in stored]


def test_a_newer_format_is_refused_by_name(workspace):
    result = rashomon.train("recipe.yaml", seeds=1, register="tone")
    for file in (workspace.artifact(result.run_id, "group.json"), *Path("mlruns").rglob("classifier.json")):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 3}))
    with pytest.raises(UserError, match=r"format 3.*Upgrade Rashomon"):
        rashomon.compare("tone/1", "tone/1")
    with pytest.raises(UserError, match=r"format 3.*Upgrade Rashomon"):
        rashomon.predict("tone/1", "ratings.csv", out="out.csv")
