"""Real MLflow servers and a real PostgreSQL, on loopback, that refuse, restart and go down."""

import signal
import threading
from pathlib import Path

import pytest
from mlflow.server.auth.client import AuthServiceClient
from workspace import end, wait_for

import rashomon
from rashomon.execution.pool import Pool, Progress
from rashomon.spec.errors import LostError, UserError
from rashomon.tracking.runs import Run
from rashomon.tracking.store import open_store

pytestmark = pytest.mark.slow

PASSWORD = "only for this test"


def train_through_a_restart(workspace, postgres, monkeypatch, caplog):
    def start_once_it_is_missed():
        try:
            wait_for(lambda: "Waiting for the store" in caplog.text, 60)
        finally:
            postgres.start()

    restart = threading.Thread(target=start_once_it_is_missed)

    def stop_once(*_):
        if restart.ident is None:
            postgres.stop()
            restart.start()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.uri)
    monkeypatch.setattr(Progress, "advance", stop_once)
    caplog.clear()
    try:
        group = rashomon.train("recipe.yaml", seeds=1)
    finally:
        if restart.ident:
            restart.join()
    assert "Waiting for the store" in caplog.text
    points = workspace.client.get_metric_history(group.seeds[0].run_id, "epoch/train_loss")
    assert sorted(point.step for point in points) == [1, 2, 3]
    assert workspace.runs(status="RUNNING") == []


def test_a_restart_of_postgresql_is_waited_out_directly_and_behind_a_server(
    workspace, postgres, monkeypatch, caplog
):
    workspace.uri = postgres.uri
    train_through_a_restart(workspace, postgres, monkeypatch, caplog)
    # As if the restart outlasted the minutes for which MLflow's client tries by itself.
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with workspace.mlflow_server(postgres.uri):
        train_through_a_restart(workspace, postgres, monkeypatch, caplog)


def test_ctrl_c_stops_a_command_whose_server_is_down(workspace):
    endless = ["--set=train.epochs=100000", "--set=train.patience=100000"]
    with workspace.mlflow_server(workspace.uri) as server:
        environment = {"MLFLOW_TRACKING_URI": workspace.uri}
        with workspace.start("rashomon", "train", "recipe.yaml", *endless, env=environment) as command:
            try:
                wait_for(lambda: command.poll() is not None or workspace.runs("seed", "RUNNING"))
                end(server)
                command.send_signal(signal.SIGINT)
                errors = command.communicate(timeout=90)[1]
            finally:
                end(command)
    assert (command.returncode, "Traceback" in errors) == (128 + signal.SIGINT, False), errors


def test_a_user_who_may_edit_but_not_delete_can_train_and_register(workspace, monkeypatch, caplog):
    Path("auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///users.db\nadmin_username = admin\n"
        f"admin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
    )
    settings = {"MLFLOW_AUTH_CONFIG_PATH": "auth.ini", "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD * 3}
    options = {"register": "tone", "seeds": 1, "overrides": {"train.epochs": 1}}
    with workspace.mlflow_server(workspace.uri, "--app-name", "basic-auth", **settings):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.uri)
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "shared")
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        experiment = workspace.client.create_experiment("shared")
        users = AuthServiceClient(workspace.uri)
        users.create_user("reader", PASSWORD)
        users.create_user("editor", PASSWORD)
        users.grant_user_permission("editor", "experiment", experiment, "EDIT")

        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "reader")
        with pytest.raises(UserError, match="Ask for permission to edit"):
            rashomon.train("recipe.yaml", **options)

        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "editor")
        group = rashomon.train("recipe.yaml", **options)
        assert (group.model, list(Path().rglob("weights*.safetensors"))) == ("tone/1", [])

        monkeypatch.setattr(Pool, "is_remote", True)  # Workers elsewhere send weights through the store.
        assert rashomon.train("recipe.yaml", **options).model == "tone/2"
        assert "weights.safetensors" in caplog.text and "could not be deleted" in caplog.text

        next(Path("served").glob(f"*/{group.run_id}/artifacts/group.json")).unlink()
        run = Run.get(open_store(), group.run_id)
        with pytest.raises(LostError, match=r"group\.json is missing"), run.file("group.json"):
            pass
