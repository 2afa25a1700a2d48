"""Interruptions at chosen moments, in this process. tests/system does the same with real signals."""

import errno
import os
from pathlib import Path

import pandas as pd
import pytest

import rashomon
from rashomon.execution import registration
from rashomon.execution.pool import Progress
from rashomon.spec.errors import UserError
from rashomon.tracking import attempts, outages, runs
from rashomon.tracking.store import open_store
from rashomon.training import checkpoints

STEPS_AN_EPOCH = 23  # 360 rows in batches of 16


@pytest.fixture
def steps(monkeypatch):
    """Counts optimizer steps, and interrupts the one numbered `steps.stop_at`. Every epoch is saved."""

    class Steps:
        taken, stop_at = 0, None

    def advance(self, job, count=None):
        if count is None:
            Steps.taken += 1
            if Steps.taken == Steps.stop_at:
                raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SHARE_OF_TIME", 1e9)
    monkeypatch.setattr(Progress, "advance", advance)
    return Steps


def interrupt(steps, at, call=rashomon.train, **options):
    steps.taken, steps.stop_at = 0, at
    with pytest.raises(KeyboardInterrupt):
        call(options.pop("file", "recipe.yaml"), **options)
    steps.taken, steps.stop_at = 0, None


def test_an_interrupted_seed_goes_on_from_its_last_epoch_to_the_same_numbers(workspace, steps):
    whole = rashomon.train("recipe.yaml")
    interrupt(steps, 5 * STEPS_AN_EPOCH + 3)
    assert [run.info.status for run in workspace.runs("group")] == ["FINISHED", "KILLED"]
    resumed = rashomon.train("recipe.yaml")
    assert steps.taken == STEPS_AN_EPOCH
    assert resumed.run_id == workspace.runs("group")[1].info.run_id
    for one, other in zip(whole.seeds, resumed.seeds, strict=True):
        assert (one.metrics, one.curves) == (other.metrics, other.curves)
        for path in ("dynamics/epoch_1.parquet", "dynamics/epoch_3.parquet", "predictions/test.parquet"):
            assert workspace.table(one.run_id, path).equals(workspace.table(other.run_id, path))
    assert (len(workspace.runs("seed", "FINISHED")), workspace.runs(status="RUNNING")) == (4, [])


@pytest.mark.parametrize("change", ["recipe", "label"])
def test_a_changed_recipe_or_data_set_picks_up_no_old_work(workspace, steps, change):
    interrupt(steps, 4 * STEPS_AN_EPOCH + 3)
    if change == "label":
        table = pd.read_csv("ratings.csv")
        table.loc[0, "label"] = "bad" if table.loc[0, "label"] != "bad" else "good"
        table.to_csv("ratings.csv", index=False)
    rashomon.train("recipe.yaml", overrides={"train.weight_decay": 0.02} if change == "recipe" else {})
    assert steps.taken == 6 * STEPS_AN_EPOCH


def test_a_crash_after_registering_does_not_register_twice(workspace, steps, monkeypatch):
    register = registration.registry.register

    def register_and_crash(*arguments):
        register(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(registration.registry, "register", register_and_crash)
        interrupt(steps, None, register="tone")
    assert rashomon.train("recipe.yaml", register="tone").model == "tone/1"
    assert (steps.taken, len(workspace.client.search_model_versions())) == (0, 1)


def test_a_study_keeps_its_finished_cells(workspace, steps):
    Path("study.yaml").write_text(
        "recipe: recipe.yaml\nregister_as: tone\nmetrics: [f1, accuracy]\nmodels:\n- {name: plain}\n"
        "- {name: user_id, set: {model.architecture: user_id}}\n"
    )
    interrupt(steps, 9 * STEPS_AN_EPOCH + 3, rashomon.study, file="study.yaml")
    result = rashomon.study("study.yaml", out="tables")
    assert steps.taken == 3 * STEPS_AN_EPOCH
    assert [cell.group.model for cell in result.cells] == ["tone/1", "tone/2"]
    assert [len(workspace.runs(kind, "FINISHED")) for kind in ("study", "group", "seed")] == [1, 2, 4]
    assert f"{100 * result.cells[1].group.metrics['test/f1']:.2f}" in Path("tables/table.md").read_text()
    assert r"user\_id" in Path("tables/table.tex").read_text()


def test_an_interrupted_sweep_ends_with_the_trials_of_an_uninterrupted_one(workspace, steps, monkeypatch):
    whole = rashomon.sweep("recipe.yaml", trials=7)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "again")
    interrupt(steps, steps.taken * 3 // 4, rashomon.sweep, trials=7)
    resumed = rashomon.sweep("recipe.yaml", trials=7)
    assert [(t.params, t.state, t.value) for t in resumed.trials] == [
        (t.params, t.state, t.value) for t in whole.trials
    ]
    assert len(workspace.runs("trial")) == 14


def test_a_run_that_is_alive_is_not_taken_over(workspace):
    with attempts.attempt(open_store(), "group", "a", "key") as first:
        with attempts.attempt(open_store(), "group", "a", "key") as second:
            assert second.id != first.id
        assert workspace.client.get_run(first.id).info.status == "RUNNING"


@pytest.mark.parametrize("beating", [True, False])
def test_a_run_on_another_machine_is_taken_over_only_if_its_heartbeat_has_stopped(
    workspace, monkeypatch, beating
):
    with attempts.attempt(open_store(), "group", "a", "key") as first:
        first.tag(process="elsewhere 1 1.0")
        monkeypatch.setattr(attempts.time, "sleep", lambda _: beating and first.tag(heartbeat=1e12))
        with attempts.attempt(open_store(), "group", "a", "key") as second:
            assert (second.id != first.id) == beating


def test_a_full_disk_costs_no_epoch(workspace, steps, monkeypatch):
    expected, refusals, temporary = rashomon.train("recipe.yaml").metrics, [], runs.scratch_folder

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def full_for_a_while():
        if steps.taken > STEPS_AN_EPOCH and len(refusals) < 3:
            refusals.append(steps.taken)
            full()
        return temporary()

    steps.taken = 0
    monkeypatch.setattr(checkpoints, "save_file", full)
    monkeypatch.setattr(runs, "scratch_folder", full_for_a_while)
    monkeypatch.setattr(outages._hurried, "wait", lambda _: None)
    result = rashomon.train("recipe.yaml")
    assert (result.metrics, steps.taken, len(refusals)) == (expected, 6 * STEPS_AN_EPOCH, 3)
    assert all(len(workspace.client.list_artifacts(seed.run_id, "dynamics")) == 3 for seed in result.seeds)


def test_mending_the_cell_that_failed_keeps_the_finished_ones(workspace, steps):
    study = "recipe: recipe.yaml\nregister_as: tone\n"
    study += "models: [{name: a}, {name: b, set: {train.learning_rate: %s}}]"
    Path("study.yaml").write_text(study % "1e30")
    with pytest.raises(UserError, match="NaN"):
        rashomon.study("study.yaml")
    Path("study.yaml").write_text(study % "1e-3")
    steps.taken = 0
    assert [cell.group.model for cell in rashomon.study("study.yaml").cells] == ["tone/1", "tone/2"]
    assert steps.taken == 6 * STEPS_AN_EPOCH
