"""Training commands after a user has deleted something: lost work is done again."""

import shutil
from pathlib import Path

import pytest
from tidying import collect_garbage

import rashomon
from rashomon.execution import groups
from rashomon.execution.kept_weights import claim_checkpoints
from rashomon.execution.pool import Progress
from rashomon.execution.workbench import open_workbench
from rashomon.spec.errors import LostError
from rashomon.tracking.runs import Run
from rashomon.tracking.store import Store, open_store

SHORT = {"train.epochs": 1}
UPSAMPLED = SHORT | {"upsampling": {"factor": 2}}


def delete_run(workspace, run_id, purge):
    workspace.client.delete_run(run_id)
    if purge:
        collect_garbage(workspace)


def stop_before_registering(monkeypatch, command, *arguments, **options):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(groups, "register_trained", interrupt)
        command(*arguments, **options)


def weights_files():
    return list(Path().rglob("weights*.safetensors"))


def test_a_pilot_is_trained_again_whatever_part_of_it_is_lost(workspace):
    def train():
        return rashomon.train("recipe.yaml", seeds=1, overrides=UPSAMPLED).metrics

    def newest_pilot_and_seed():
        pilot = workspace.runs("pilot")[-1].info.run_id
        (seed,) = [run for run in workspace.runs("seed") if run.data.tags["mlflow.parentRunId"] == pilot]
        return pilot, seed.info.run_id

    expected = train()
    losses = [
        lambda pilot, seed: delete_run(workspace, seed, purge=True),
        lambda pilot, seed: workspace.artifact(seed, "predictions/validation.parquet").unlink(),
        lambda pilot, seed: workspace.artifact(pilot, "group.json").unlink(),
        lambda pilot, seed: shutil.rmtree(workspace.artifact(pilot, "examples")),
        lambda pilot, seed: delete_run(workspace, pilot, purge=False),
    ]
    for lose in losses:
        pilot, seed = newest_pilot_and_seed()
        lose(pilot, seed)
        assert train() == expected
        assert newest_pilot_and_seed()[0] != pilot


@pytest.mark.parametrize("lost", ["seed", "purged seed", "seed.json", "dynamics/epoch_1.parquet", "weights"])
def test_an_unfinished_group_trains_again_only_the_seed_that_is_lost(workspace, monkeypatch, lost):
    options = {"register": "tone", "overrides": SHORT}
    stop_before_registering(monkeypatch, rashomon.train, "recipe.yaml", **options)
    before = workspace.runs("seed", "FINISHED")
    best = max(before, key=lambda run: run.data.metrics["validation/f1"]).info.run_id
    if lost == "weights":
        (weights,) = weights_files()
        weights.unlink()
    elif lost.endswith("seed"):
        delete_run(workspace, best, purge=lost == "purged seed")
    else:
        workspace.artifact(best, lost).unlink()

    group = rashomon.train("recipe.yaml", **options)
    assert group.model == "tone/1"
    assert [seed.metrics["test/f1"] for seed in group.seeds] == [
        run.data.metrics["test/f1"] for run in before
    ]
    assert {run.info.run_id for run in before} - {seed.run_id for seed in group.seeds} == {best}
    assert weights_files() == []


def test_only_the_best_seed_keeps_its_weights_and_they_stay_out_of_the_store(workspace, monkeypatch):
    monkeypatch.setattr("rashomon.tasks.Metric.best", lambda _, scores: max(scores))
    options = {"register": "tone", "seeds": 3, "overrides": SHORT}
    stop_before_registering(monkeypatch, rashomon.train, "recipe.yaml", **options)
    assert [file.parts[0] for file in weights_files()] == ["state"]


def test_a_sweep_registers_again_whatever_part_of_its_model_is_lost(workspace):
    def sweep():
        return rashomon.sweep("recipe.yaml", trials=2, seeds=1, register="tone", overrides=SHORT).retrained

    def delete_logged_model(group):
        version = workspace.client.get_model_version(*group.model.split("/"))
        workspace.client.delete_logged_model(version.tags["rashomon.model_id"])

    losses = [
        lambda group: workspace.client.delete_model_version(*group.model.split("/")),
        delete_logged_model,
        lambda group: delete_run(workspace, group.seeds[0].run_id, purge=True),
        lambda group: shutil.rmtree("mlruns/0/models"),
    ]
    first = group = sweep()
    assert sweep().model == "tone/1"
    for number, lose in enumerate(losses, start=2):
        lose(group)
        group = sweep()
        assert (group.model, group.metrics) == (f"tone/{number}", first.metrics)
    assert "600 rows" in rashomon.predict(group.model, "ratings.csv", out="out.csv").message


def test_a_sweep_runs_a_lost_trial_again(workspace):
    def sweep():
        return rashomon.sweep("recipe.yaml", trials=3, overrides=SHORT).trials

    losses = [
        lambda run_id: delete_run(workspace, run_id, purge=False),
        lambda run_id: delete_run(workspace, run_id, purge=True),
        lambda run_id: workspace.artifact(run_id, "trial.json").unlink(),
    ]
    first = trials = sweep()
    for lose in losses:
        lose(trials[1].run_id)
        trials = sweep()
        assert [(t.params, t.value) for t in trials] == [(t.params, t.value) for t in first]
        assert (trials[0].run_id, trials[2].run_id) == (first[0].run_id, first[2].run_id)


def test_an_unfinished_study_trains_again_only_the_cell_that_is_lost(workspace, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    Path("study.yaml").write_text(
        "recipe: recipe.yaml\nmodels: [{name: a}, {name: b, set: {model.architecture: user_id}}]"
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("rashomon.execution.studies.study_tables", interrupt)
        rashomon.study("study.yaml", overrides=SHORT)
    damaged, whole = workspace.runs("group", "FINISHED")
    delete_run(workspace, workspace.runs("seed")[0].info.run_id, purge=True)

    a, b = (cell.group for cell in rashomon.study("study.yaml", overrides=SHORT).cells)
    assert (a.run_id != damaged.info.run_id, b.run_id == whole.info.run_id) == (True, True)
    assert a.metrics["test/f1"] == damaged.data.metrics["test/f1"]


@pytest.mark.parametrize("purge", [False, True])
def test_deleting_a_running_group_gives_a_message_and_leaves_nothing(workspace, monkeypatch, purge):
    def delete_the_group(*_):
        for run in workspace.runs("group"):
            delete_run(workspace, run.info.run_id, purge)

    monkeypatch.setattr(Progress, "advance", delete_the_group)
    with pytest.raises(LostError, match="deleted while this command was working"):
        rashomon.train("recipe.yaml", register="tone", overrides=SHORT)
    assert (workspace.runs(status="RUNNING"), weights_files()) == ([], [])


@pytest.mark.parametrize("purge", [False, True])
def test_the_next_command_removes_the_checkpoints_of_a_deleted_run_and_no_others(workspace, purge):
    store = open_store()
    deleted, resumable = Run.create(store), Run.create(store)
    elsewhere = Run(Store("sqlite:////another.db", "0"), "f" * 32, "", "0")
    for run in (deleted, resumable, elsewhere):
        claim_checkpoints(run)
    delete_run(workspace, deleted.id, purge)
    with open_workbench():
        assert {folder.name for folder in Path("state/checkpoints").iterdir()} == {resumable.id, elsewhere.id}
