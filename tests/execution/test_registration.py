"""What is registered is what was scored, whatever happens to the encoder or the store meanwhile."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from safetensors.torch import load_file, save_file
from tiny import tiny_encoder
from transformers import AutoModel, RobertaConfig

import rashomon
from rashomon.execution import served_model
from rashomon.spec.errors import UserError
from rashomon.tracking import registry


def train(encoder, **overrides):
    settings = {"model.encoder": str(encoder), "train.epochs": 1} | overrides
    return rashomon.train("recipe.yaml", seeds=1, register="tone", overrides=settings)


def assert_serves_what_was_scored(workspace, result):
    workspace.table(result.run_id, "examples/test.parquet").to_csv("test.csv", index=False)
    rashomon.predict(result.model, "test.csv", out="labelled.csv")
    logged = workspace.table(result.seeds[0].run_id, "predictions/test.parquet")
    served = pd.read_csv("labelled.csv")
    np.testing.assert_allclose(
        served.filter(like="probability"), logged.filter(like="probability"), atol=1e-5
    )


def logged_models(workspace):
    return workspace.client.search_logged_models(["0"])


def before_saving(monkeypatch, action):
    save = served_model.save_classifier
    monkeypatch.setattr(served_model, "save_classifier", lambda *given: (action(), save(*given)))


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def shift_weights(file):
    weights = load_file(file)
    save_file(
        {name: value + (value.ndim == 1) * value.flip(0).cumsum(0) for name, value in weights.items()}, file
    )


def write_bertweet(folder):
    """As on the Hub: fastBPE's two files, with a count on each line, and the class in config.json."""
    folder.mkdir()
    merges = ["b a", "ba d</w>", "g o", "go o", "goo d</w>"]
    characters = "abdgilnopw0123456789"
    pieces = ["bad", "good", *characters, *(f"{character}@@" for character in characters)]
    (folder / "bpe.codes").write_text("".join(f"{merge} 100\n" for merge in merges))
    (folder / "vocab.txt").write_text("".join(f"{piece} 100\n" for piece in pieces))
    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    AutoModel.from_config(RobertaConfig(vocab_size=len(pieces) + 5, **size)).save_pretrained(folder)
    edit_json(folder / "config.json", tokenizer_class="BertweetTokenizer")
    return folder


def test_bertweet_is_served_with_its_merges(workspace):
    folder = write_bertweet(workspace.folder / "bertweet")
    assert_serves_what_was_scored(workspace, train(folder))
    assert next(Path("mlruns").rglob("bpe.codes")).read_text() == (folder / "bpe.codes").read_text()


def swap_two_words(classifier):
    file = classifier / "encoder/tokenizer.json"
    file.write_text(
        file.read_text().replace('"bad"', '"_"').replace('"good"', '"bad"').replace('"_"', '"good"')
    )


def forget_the_rare_word(classifier):
    file = classifier / "encoder/tokenizer.json"
    file.write_text(file.read_text().replace('"unused"', '"other"'))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (swap_two_words, "tokenizer gives other ids"),
        (forget_the_rare_word, "tokenizer gives other ids for 'unused'"),
        (lambda classifier: shift_weights(classifier / "encoder/model.safetensors"), "probabilities on the"),
    ],
)
def test_a_saved_model_that_answers_otherwise_is_not_registered(
    workspace, encoder, monkeypatch, damage, message
):
    with Path("ratings.csv").open("a") as file:
        file.write("unused,a0,good\n")
    save = served_model.save_classifier
    monkeypatch.setattr(served_model, "save_classifier", lambda to, *rest: (save(to, *rest), damage(to)))
    with pytest.raises(UserError, match=f"Nothing was registered.*{message}"):
        train(encoder)
    assert (workspace.client.search_model_versions(), logged_models(workspace)) == ([], [])


@pytest.mark.parametrize("frozen", [True, False])
def test_weights_that_were_replaced_during_training_are_never_registered(workspace, monkeypatch, frozen):
    folder = Path(tiny_encoder(workspace.folder / "encoder"))
    original = (folder / "model.safetensors").read_bytes()
    with monkeypatch.context() as patch:
        before_saving(patch, lambda: shift_weights(folder / "model.safetensors"))
        with pytest.raises(UserError, match=r"weights of the encoder .* changed while this command ran"):
            train(folder, **{"model.frozen": frozen})
    assert workspace.client.search_model_versions() == []

    (folder / "model.safetensors").write_bytes(original)
    assert_serves_what_was_scored(workspace, train(folder, **{"model.frozen": frozen}))
    assert len(workspace.runs("seed")) == 1


def test_a_hub_encoder_keeps_its_revision_when_the_main_branch_moves(workspace, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(workspace.folder / "hub"))
    repository, first, second = workspace.folder / "hub/models--lab--tiny", "a" * 40, "b" * 40
    for revision in (first, second):
        tiny_encoder(repository / "snapshots" / revision)
    shift_weights(repository / "snapshots" / second / "model.safetensors")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(first)
    before_saving(monkeypatch, lambda: (repository / "refs/main").write_text(second))

    result = train("lab/tiny", **{"model.frozen": True})
    assert_serves_what_was_scored(workspace, result)
    assert workspace.client.get_model_version("tone", "1").tags["rashomon.encoder_revision"] == first
    assert workspace.client.get_run(result.run_id).data.tags["rashomon.encoder_revision"] == first


def test_a_sweep_does_not_continue_on_a_changed_configuration(workspace):
    folder = Path(tiny_encoder(workspace.folder / "encoder"))
    original = (folder / "config.json").read_text()

    def sweep():
        overrides = {"model.encoder": str(folder), "train.epochs": 1, "sweep.seeds": 1}
        return rashomon.sweep("recipe.yaml", trials=1, overrides=overrides).run_id

    first = sweep()
    edit_json(folder / "config.json", hidden_dropout_prob=0.5)
    changed = sweep()
    assert (changed != first, sweep()) == (True, changed)
    (folder / "config.json").write_text(original)
    assert sweep() == first


def test_an_unfinished_group_does_not_continue_with_a_changed_tokenizer(workspace, monkeypatch):
    folder = Path(tiny_encoder(workspace.folder / "encoder"))
    with monkeypatch.context() as patch:
        # The data lacks this word, so none of its token ids changes.
        before_saving(patch, lambda: forget_the_rare_word(workspace.folder))
        with pytest.raises(UserError, match=r"config.json or tokenizer of the encoder .* changed"):
            train(folder)
    train(folder)
    assert [run.info.status for run in workspace.runs("group")] == ["FAILED", "FINISHED"]


def test_check_and_train_say_how_many_tokens_are_unknown(workspace, encoder, caplog):
    assert not [note for note in rashomon.check("recipe.yaml").notes if "unknown" in note]
    table = pd.read_csv("ratings.csv")
    texts = [f"😍 😡 {number} {label}" for number, label in enumerate(table["label"])]
    table.assign(text=texts).to_csv("ratings.csv", index=False)
    (note,) = [note for note in rashomon.check("recipe.yaml").notes if "unknown" in note]
    assert note.startswith("75% of the training texts' tokens are unknown")
    with caplog.at_level(logging.INFO, "rashomon"):
        result = rashomon.train("recipe.yaml", seeds=1, overrides={"train.epochs": 1})
    assert caplog.messages.count(note) == 1
    assert note in workspace.client.get_run(result.run_id).data.tags["mlflow.note.content"]


def test_retries_on_a_full_disk_fill_one_logged_model(workspace, encoder, monkeypatch):
    upload, failures = LocalArtifactRepository.log_artifacts, [OSError(28, "No space left on device")] * 2

    def upload_half(repository, folder, *rest):
        upload(repository, folder, *rest)
        if failures:
            next(Path(repository.artifact_dir).rglob("model.safetensors")).write_bytes(b"half")
            raise failures.pop()

    monkeypatch.setattr(LocalArtifactRepository, "log_artifacts", upload_half)
    assert_serves_what_was_scored(workspace, train(encoder))
    assert (failures, len(logged_models(workspace)), len(list(Path("mlruns").rglob("MLmodel")))) == ([], 1, 1)


@pytest.mark.parametrize("may_delete", [True, False])
def test_a_rerun_completes_the_model_that_a_kill_left(workspace, encoder, monkeypatch, may_delete):
    def interrupt(*_):
        raise KeyboardInterrupt

    def forbid(*_):
        raise MlflowException("Permission denied", error_code=1004)

    with monkeypatch.context() as patch:
        patch.setattr(registry, "register", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train(encoder)
    (left,) = logged_models(workspace)
    # An earlier release left one for every attempt.
    spare = workspace.client.create_logged_model("0", "classifier", left.source_run_id)
    workspace.client.log_model_artifacts(spare.model_id, shutil.copytree(encoder, "partial"))
    if not may_delete:
        monkeypatch.setattr(MlflowClient, "delete_logged_model", forbid)
        monkeypatch.setattr(LocalArtifactRepository, "delete_artifacts", forbid)

    assert_serves_what_was_scored(workspace, train(encoder))
    served = workspace.client.get_model_version("tone", "1").tags["rashomon.model_id"]
    assert served == left.model_id
    assert len(logged_models(workspace)) == (1 if may_delete else 2)
    assert len(list(Path("mlruns").rglob("model.safetensors"))) == (1 if may_delete else 2)
