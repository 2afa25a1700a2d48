"""A user's folder, and the ways to drive Rashomon in it."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil
import requests
import yaml
from mlflow import MlflowClient
from tiny import ratings

from rashomon.tracking.store import local_path

PROJECT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


class Workspace:
    def __init__(self, folder, encoder):
        self.folder, self.uri = folder, f"sqlite:///{folder / 'mlflow.db'}"
        ratings(600).to_csv(folder / "ratings.csv", index=False)
        recipe = {
            "data": {"path": "ratings.csv", "annotator": "annotator"},
            "model": {"encoder": encoder},
            "train": {"epochs": 3, "batch_size": 16, "learning_rate": 5e-3, "seeds": 2},
        }
        (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))

    @property
    def client(self):
        return MlflowClient(self.uri, self.uri)

    def runs(self, kind=None, status=None):
        experiments = [experiment.experiment_id for experiment in self.client.search_experiments()]
        return [
            run
            for run in self.client.search_runs(experiments, order_by=["attributes.start_time ASC"])
            if kind in (None, run.data.tags.get("rashomon.kind")) and status in (None, run.info.status)
        ]

    def artifact(self, run_id, path):
        local = local_path(self.client.get_run(run_id).info.artifact_uri)
        return local / path if local else Path(self.client.download_artifacts(run_id, path, self.folder))

    def table(self, run_id, path):
        return pd.read_parquet(self.artifact(run_id, path))

    def start(self, *command, **options):
        """In a process group of its own, as a shell starts a job."""
        environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | options.pop("env", {})
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder} | options
        return subprocess.Popen(
            list(map(str, command)), env=environment, text=True, start_new_session=True, **pipes
        )

    def run(self, *command, status=0, **options):
        with self.start(*command, **options) as process:
            try:
                out, errors = process.communicate(timeout=900)
            finally:
                end(process)
        assert process.returncode == status, errors
        return subprocess.CompletedProcess(command, status, out, errors)

    def json(self, *arguments, **options):
        return json.loads(self.run("rashomon", *arguments, "--json", **options).stdout)

    def mlflow_run(self, entry_point, project=PROJECT, **parameters):
        given = [f"-P{key}={value}" for key, value in {**parameters, "json": "true"}.items()]
        return ["mlflow", "run", project, "-e", entry_point, "--env-manager", "local", *given]

    @contextmanager
    def serving(self, port, *command, health="health", **options):
        with (self.folder / f"server-{port}.log").open("a") as log:
            process = self.start(*command, stdout=log, stderr=log, **options)
            try:
                wait_for(lambda: process.poll() is not None or _answers(f"http://127.0.0.1:{port}/{health}"))
                assert process.poll() is None, Path(log.name).read_text()
                yield process
            finally:
                end(process)

    def mlflow_server(self, backend, *options, **environment):
        """A tracking server over `backend` that also serves artifacts. `uri` becomes its address."""
        port = free_port()
        self.uri = f"http://127.0.0.1:{port}"
        command = ["mlflow", "server", "--backend-store-uri", backend, "--artifacts-destination", "served"]
        environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        return self.serving(port, *command, "--workers", 1, "--port", port, *options, env=environment)


def end(process):
    """Kill a process that a test started, with all that it started."""
    with suppress(psutil.Error):
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.Error):
                member.kill()
    process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return result


def _answers(url):
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=30).ok
    return False
