"""Real processes, stopped by real signals."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from workspace import PROJECT, end, wait_for

import rashomon

pytestmark = pytest.mark.slow

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def kill_at_a_random_moment(workspace, command, kind, rng, within):
    """Gives whether the command was still at work."""

    def holds_the_run():
        return any(f" {process.pid} " in run.data.tags["rashomon.process"] for run in workspace.runs(kind))

    with workspace.start(*command, **QUIET) as process:
        wait_for(lambda: process.poll() is not None or holds_the_run())
        time.sleep(rng.uniform(0, within))
        working = process.poll() is None
        end(process)
    return working


def test_a_seed_group_killed_ten_times_ends_as_if_it_never_was(workspace):
    settings, train = {"train.epochs": 30, "train.patience": 30, "train.seeds": 4}, rashomon.train
    start = time.process_time()  # Not the clock: on a busy machine, the pauses would outlast the work.
    whole = train("recipe.yaml", overrides=settings)
    within, rng = (time.process_time() - start) / 10, random.Random(0)
    command = ["train", "recipe.yaml", "--register", "tone", *(f"--set={k}={v}" for k, v in settings.items())]
    assert all(
        kill_at_a_random_moment(workspace, ["rashomon", *command], "group", rng, within) for _ in range(10)
    )
    resumed = workspace.json(*command)

    for expected, seed in zip(whole.seeds, resumed["seeds"], strict=True):
        assert (seed["metrics"], seed["curves"]) == (expected.metrics, expected.curves)
        for path in (f"dynamics/epoch_{number}.parquet" for number in range(1, 31)):
            assert workspace.table(seed["run_id"], path).equals(workspace.table(expected.run_id, path))
    assert (len(workspace.runs("group")), len(workspace.runs("seed", "FINISHED"))) == (2, 8)
    assert workspace.runs("seed", "KILLED")
    assert (workspace.runs(status="RUNNING"), resumed["model"]) == ([], "tone/1")
    assert not list(Path("state/checkpoints").iterdir())


def test_a_sweep_killed_again_and_again_ends_with_the_trials_asked_for(workspace):
    command, rng = ["sweep", "recipe.yaml", "--trials", 10, "--set", "train.epochs=8"], random.Random(0)
    assert (
        sum(kill_at_a_random_moment(workspace, ["rashomon", *command], "sweep", rng, 2.5) for _ in range(4))
        >= 3
    )
    trials = workspace.json(*command)["trials"]
    assert [trial["number"] for trial in trials] == list(range(10))
    assert len({str(trial["params"]) for trial in trials}) == len(workspace.runs("trial", "FINISHED")) == 10
    assert (len(workspace.runs("sweep")), workspace.runs(status="RUNNING")) == (1, [])


@pytest.mark.parametrize(
    ("how", "number", "whole_group"),
    [
        ("command", signal.SIGTERM, False),
        ("workers", signal.SIGINT, True),
        ("workers", signal.SIGTERM, False),
        ("mlflow run", signal.SIGTERM, False),
        ("mlflow run", signal.SIGINT, True),
    ],
)
def test_a_signal_ends_the_runs_as_killed_and_leaves_no_process(workspace, how, number, whole_group):
    endless = {"train.epochs": 100_000, "train.patience": 100_000}
    command = [
        "rashomon",
        "train",
        "recipe.yaml",
        *(f"--set={key}={value}" for key, value in endless.items()),
    ]
    if how == "mlflow run":
        command = workspace.mlflow_run("train", recipe="recipe.yaml", **endless)
    with workspace.start(*command, *["--workers=2"] * (how == "workers"), **QUIET) as process:
        family = []
        try:
            wait_for(lambda: workspace.runs("seed", "RUNNING"))
            family = psutil.Process(process.pid).children(recursive=True)
            (os.killpg if whole_group else os.kill)(process.pid, number)
            process.wait(60)
            wait_for(lambda: not any(map(is_running, family)), 60)
        finally:
            for member in filter(is_running, family):
                member.kill()
            end(process)
    assert {run.info.status for run in workspace.runs()} == {"KILLED"}


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_four_commands_started_at_once_on_a_new_store_all_succeed(workspace):
    Path("mlflow.db").unlink()
    processes = [workspace.start("rashomon", "train", "recipe.yaml", "--register", "tone") for _ in range(4)]
    errors = [process.communicate(timeout=600)[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, errors
    assert [entry.model for entry in rashomon.list_models().versions] == [f"tone/{n}" for n in (1, 2, 3, 4)]
    assert len(workspace.runs("seed", "FINISHED")) == 8


def test_train_sweep_and_promote_end_as_unbroken_after_seeded_kills(workspace):
    benchmark = [sys.executable, "-m", "benchmarks.kills", "--kills", 6]
    assert "6 of 6 killed commands ended as" in workspace.run(*benchmark, cwd=PROJECT).stdout
