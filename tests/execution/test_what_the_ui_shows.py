"""The names, descriptions and logged models that training and promotion leave."""

import itertools
import json
import re
from pathlib import Path

import pytest
from mlflow.store.model_registry.dbmodels.models import SqlModelVersion
from registered import LENIENT, Snapshot
from sqlalchemy import event
from workspace import wait_for

import rashomon
from rashomon.execution import progress
from rashomon.execution.pool import Progress
from rashomon.spec.errors import UserError
from rashomon.tracking.formats import read_group
from rashomon.tracking.runs import Run
from rashomon.tracking.store import open_store

NOTE = "mlflow.note.content"
QUICK = {"train.epochs": 2, "train.learning_rate": 1e-2}


@pytest.fixture(scope="module")
def snapshot(shared_workspace, tmp_path_factory):
    for batch_size in (16, 32):
        rashomon.train("recipe.yaml", register="tone", overrides=QUICK | {"train.batch_size": batch_size})
    return Snapshot(shared_workspace, tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def store(snapshot, monkeypatch):
    monkeypatch.setattr("rashomon.execution.promotion.log_comparison", lambda *_: None)  # It takes seconds.
    return snapshot.restore()


def status(store, number):
    """A version's first line, without the day."""
    first_line = store.client.get_model_version("tone", number).description.splitlines()[0]
    return re.sub(r" on \d+ \w+ \d{4}", "", first_line)


def test_groups_are_named_by_version_difference_and_seeds(store):
    names = [run.info.run_name for run in store.runs("group")]
    assert names == ["tone/1 · recipe · 2 seeds", "tone/2 · batch_size 32 · recipe · 2 seeds"]


def test_a_logged_model_has_its_version_and_the_scores_of_its_seed(store):
    version = store.client.get_model_version("tone", 2)
    model = store.client.get_logged_model(version.tags["rashomon.model_id"])
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": "tone", "version": 2}]
    assert "batch_size 32" in model.name
    seeds = [run for run in store.runs("seed") if run.data.tags["mlflow.parentRunId"] == version.run_id]
    best = max(seeds, key=lambda run: run.data.metrics["validation/f1"])
    assert {metric.key: metric.value for metric in model.metrics}["test/f1"] == best.data.metrics["test/f1"]


def test_a_versions_page_opens_with_its_status_and_keeps_the_card_and_the_users_note(store):
    client = store.client
    assert status(store, 1).startswith("Not gated yet.")
    client.update_model_version("tone", 1, client.get_model_version("tone", 1).description + "\n\nMy note.")
    rashomon.promote("tone/1", policy=LENIENT)
    assert status(store, 1) == "Made champion."
    assert "- tone/1 had no champion to beat" in client.get_model_version("tone", 1).description
    rashomon.promote("tone/2")
    assert status(store, 2) == "Refused, when it faced tone/1."
    assert "the policy asks for 5" in client.get_model_version("tone", 2).description
    rashomon.promote("tone/2", override="The deadline.")
    assert status(store, 1) == "Replaced by another champion. Made champion."
    assert status(store, 2) == "Made champion by an override, in place of tone/1."
    rashomon.rollback("tone", reason="Sarcasm.")
    assert [status(store, 1), status(store, 2)] == [
        "Restored as champion, in place of tone/2.",
        "Rolled back.",
    ]
    (rollback,) = store.runs("rollback")
    assert re.findall(r"\[Open (.*?)\]", rollback.data.tags[NOTE]) == ["tone/2", "tone/1"]

    description = client.get_model_version("tone", 1).description
    assert [description.count(part) for part in ("Sarcasm.", "My note.", "batch_size 16", "Not gated")] == [
        1,
        1,
        1,
        0,
    ]
    assert client.get_registered_model("tone").description.startswith("[tone/1](#/models/tone/versions/1")


def test_a_decisions_run_is_named_by_its_outcome_and_a_dry_run_changes_no_page(store):
    rashomon.promote("tone/1", dry_run=True)
    assert status(store, 1).startswith("Not gated yet.")
    rashomon.promote("tone/1")
    rashomon.promote("tone/1", override="The deadline.")
    assert [run.info.run_name for run in store.runs("promotion")] == [
        "would refuse tone/1 (dry run): it has 2 seeds; the policy asks for 5.",
        "refused tone/1: it has 2 seeds; the policy asks for 5.",
        "overridden tone/1: The deadline.",
    ]
    again = rashomon.promote("tone/1", override="The deadline.", dry_run=True)
    assert (again.outcome, again.reasons) == ("refused", ["It is already the champion."])


def test_naming_a_version_reads_no_other_but_to_name_a_new_champion_on_the_models_page(store):
    first = store.client.get_model_version("tone", 1)
    for _ in range(3):
        store.client.create_model_version("tone", first.source, first.run_id, first.tags)
    read = []

    def note(version, _):
        read.append(version.version)

    event.listen(SqlModelVersion, "load", note)
    try:
        rashomon.predict("tone/1", "ratings.csv", out="labelled.csv")
        rashomon.promote("tone/1")
        assert 1 in read and 3 not in read
        rashomon.promote("tone/1", policy=LENIENT)
        assert read.count(3) <= 1
    finally:
        event.remove(SqlModelVersion, "load", note)


def test_a_long_reason_never_overflows_a_description(store):
    rashomon.promote("tone/1", override="<*>" * 3000)
    description = store.client.get_model_version("tone", 1).description
    assert description.startswith("Made champion by an override")
    assert len(description) <= 5000 and "batch_size 16" in description


def test_a_running_group_shows_progress_and_a_resume_keeps_the_users_name_and_note(store, monkeypatch):
    def group():
        return store.runs("group")[-1]

    steps = itertools.count(1)

    def stop_during_the_second_seed(*_):
        if next(steps) == 4 * 6 + 2:  # An epoch is 360 rows in batches of 64.
            wait_for(lambda: "Seed 43 has done epoch 1 of 3" in group().data.tags[NOTE], 60)
            raise KeyboardInterrupt

    options = {"overrides": {"train.epochs": 3, "train.batch_size": 64}}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress, "SECONDS_BETWEEN_LOOKS", 0.2)
        patch.setattr(Progress, "advance", stop_during_the_second_seed)
        rashomon.train("recipe.yaml", **options)
    stopped = group()
    assert re.match(
        r"Training: 1 of 2 seeds done, and 4 of at most 6 epochs\. About", stopped.data.tags[NOTE]
    )
    assert stopped.data.metrics["progress/seeds_done"] == 1

    store.client.update_run(stopped.info.run_id, name="my best idea")
    store.client.set_tag(stopped.info.run_id, NOTE, f"Ask Sam.\n\n{stopped.data.tags[NOTE]}")
    rashomon.train("recipe.yaml", **options)
    assert group().info.run_name == "my best idea"
    description = group().data.tags[NOTE]
    assert description.startswith("[Study this model]")
    assert "Ask Sam." in description and "Training:" not in description
    assert [run.info.run_name for run in store.runs("seed")[-3:]] == [
        "seed 42 · recipe",
        "stopped try 1 of seed 43 · recipe",
        "seed 43 · recipe",
    ]


def test_a_group_knows_the_texts_of_the_version_that_its_encoder_came_from(store):
    rashomon.promote("tone/1", policy=LENIENT)
    overrides = {"model.encoder": "models:/tone@champion", "train.epochs": 1, "data.split_seed": 1}
    run = Run.get(open_store(), rashomon.train("recipe.yaml", seeds=1, overrides=overrides).run_id)
    rashomon.promote("tone/2", override="The alias moves on.")
    first = store.client.get_model_version("tone", 1).run_id

    group = read_group(run, "child")
    assert group.recipe["model.encoder"] == "models:/tone/1"
    (inherited,) = group.inherited
    assert list(inherited.rows["text"]) == list(store.table(first, "examples/train.parquet")["text"])
    store.artifact(first, "examples/train.parquet").unlink()
    assert read_group(run, "child").inherited is None


def test_commands_that_only_read_create_no_store_in_the_wrong_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = [
        rashomon.ui,
        lambda: rashomon.promote("tone"),
        lambda: rashomon.rollback("tone"),
        lambda: rashomon.compare("tone/1", "tone/2"),
        lambda: rashomon.predict("tone/1", "texts.csv"),
        lambda: rashomon.export("tone/1", to="splits", out="splits"),
        lambda: rashomon.import_runs("answers.csv", register="other", like="tone/1"),
    ]
    for command in commands:
        with pytest.raises(UserError, match="There is no store at"):
            command()
    assert rashomon.list_models().versions == []
    assert list(Path().iterdir()) == []
