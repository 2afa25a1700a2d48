"""A real Dask cluster and a real MLflow server on PostgreSQL, all on loopback."""

import json
import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client
from workspace import end, free_port, wait_for

import rashomon
from rashomon.execution.cluster import worker_environments
from rashomon.spec.errors import UserError

STUDY = """
recipe: recipe.yaml
register_as: tone
models: [{name: baseline}, {name: user_id, set: {model.architecture: user_id}}]
"""


@pytest.mark.slow
def test_a_study_loses_and_doubles_nothing_when_a_worker_dies_and_the_server_restarts(
    workspace, postgres, monkeypatch, encoder
):
    shutil.copytree(encoder, "encoder")
    Path("study.yaml").write_text(STUDY)
    settings = {"train.epochs": 20, "train.patience": 20, "train.seeds": 3, "model.encoder": "encoder"}
    expected = rashomon.study("study.yaml", overrides=settings)

    port, address = free_port(), f"tcp://127.0.0.1:{free_port()}"
    server = (
        "mlflow",
        "server",
        "--backend-store-uri",
        postgres.uri,
        "--artifacts-destination",
        "served",
        "--workers",
        1,
        "--port",
        port,
    )
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    quiet = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:

        def start(name, *command, **options):
            log = stack.enter_context(Path(f"{name}.log").open("w"))
            stack.callback(
                end, process := workspace.start(*command, **{"stdout": log, "stderr": log} | options)
            )
            return process

        start("scheduler", "dask", "scheduler", "--port", address.rpartition(":")[2], *quiet)
        workers = []
        for name in ("one", "two"):
            Path(name).mkdir()
            own = {"cwd": name, "env": {"RASHOMON_STATE": str(workspace.folder / name / "state")}}
            workers.append(
                start(name, "dask", "worker", address, "--nthreads", 1, "--no-nanny", *quiet, **own)
            )
        first_server = stack.enter_context(workspace.serving(port, *server, env=lean))
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, 120)
        workspace.uri = f"http://127.0.0.1:{port}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2hunter2@127.0.0.1:{port}")
        options = [f"--set={key}={value}" for key, value in settings.items()]
        study = start(
            "study",
            "rashomon",
            "study",
            "study.yaml",
            "--scheduler",
            address,
            *options,
            "--json",
            stdout=subprocess.PIPE,
        )

        wait_for(lambda: study.poll() is not None or len(workspace.runs("seed", "RUNNING")) == 2)
        end(workers[0])
        wait_for(lambda: study.poll() is not None or workspace.runs("seed", "FINISHED"))
        assert study.poll() is None, Path("study.log").read_text()
        end(first_server)
        stack.enter_context(workspace.serving(port, *server, env=lean))
        output = study.communicate(timeout=600)[0]
        assert study.returncode == 0, Path("study.log").read_text()

        for cell, alone in zip(json.loads(output)["cells"], expected.cells, strict=True):
            assert cell["group"]["metrics"] == alone.group.metrics
        finished = workspace.runs("seed", "FINISHED")
        assert set(Counter(run.info.run_name for run in finished).values()) == {1}
        assert (len(finished), workspace.runs(status="RUNNING"), bool(workspace.runs("seed", "KILLED"))) == (
            6,
            [],
            True,
        )
        for run in finished:
            points = workspace.client.get_metric_history(run.info.run_id, "epoch/train_loss")
            assert sorted(point.step for point in points) == list(range(1, 21))
            assert len(workspace.client.list_artifacts(run.info.run_id, "dynamics")) == 20
        assert [entry.seeds for entry in rashomon.list_models("tone").versions] == [3, 3]
        compared = rashomon.compare("tone/1", "tone/2")
        assert (compared.comparison.maps.epochs, compared.report.startswith(workspace.uri)) == (20, True)
        assert "600 rows" in rashomon.predict("tone/2", "ratings.csv", out="out.csv").message
        assert "hunter2" not in output + Path("study.log").read_text() + str(workspace.runs())


@pytest.mark.slow
def test_results_do_not_depend_on_the_number_of_workers(workspace):
    results = []
    for workers in (1, 2):
        options = "--trials", 8, "--register", "tone", "--seeds", 2, "--workers", workers
        environment = {"MLFLOW_EXPERIMENT_NAME": f"with {workers}", "OMP_NUM_THREADS": "2"}
        swept = workspace.json("sweep", "recipe.yaml", *options, env=environment)
        trials = [(trial["params"], trial["state"], trial["curve"]) for trial in swept["trials"]]
        results.append((trials, [seed["curves"] for seed in swept["retrained"]["seeds"]]))
    assert results[0] == results[1]
    assert "PRUNED" in {state for _, state, _ in results[0][0]}


def test_a_store_that_remote_workers_cannot_reach_is_refused_with_the_cure(workspace):
    with pytest.raises(UserError, match=r"cannot reach the store .* Start `mlflow server"):
        rashomon.train("recipe.yaml", scheduler=f"tcp://127.0.0.1:{free_port()}")


def test_a_tracking_server_that_is_not_there_is_reported_at_once_without_its_password(workspace):
    uri = f"http://me:hunter2@127.0.0.1:{free_port()}"
    errors = workspace.run("rashomon", "models", status=2, env={"MLFLOW_TRACKING_URI": uri}).stderr
    assert "No MLflow server answers at http://***@127.0.0.1" in errors


def test_each_worker_gets_one_of_the_visible_gpus_and_its_share_of_threads(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-abc")
    environments = worker_environments(workers=3, gpus=2, threads=16)
    assert [environment["CUDA_VISIBLE_DEVICES"] for environment in environments] == ["5", "GPU-abc", "5"]
    assert {environment["OMP_NUM_THREADS"] for environment in environments} == {"5"}
