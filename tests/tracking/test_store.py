import os
import shutil
import sys
from pathlib import Path

import pytest
from mlflow.store.db import utils as database_setup

import rashomon
from rashomon import cli
from rashomon.spec.errors import UserError
from rashomon.tracking.store import open_store


def test_artifacts_are_kept_beside_the_database_not_in_the_current_folder(workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/new/mlflow.db")
    rashomon.train("recipe.yaml", seeds=1)
    assert (len(list(tmp_path.glob("new/mlruns/**/group.json"))), Path("mlruns").exists()) == (1, False)


def test_a_copied_store_does_not_write_into_the_original(workspace, monkeypatch, tmp_path, capsys):
    rashomon.train("recipe.yaml", seeds=1)
    monkeypatch.chdir(shutil.copytree(workspace.folder, tmp_path / "copy"))
    assert cli.main(["train", "recipe.yaml"]) == 2
    assert "moved or copied" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("MLFLOW_TRACKING_URI", "sqlite:///ratings.csv", "not a database"),
        ("MLFLOW_TRACKING_URI", "oracle://127.0.0.1/x", "unsupported URI"),
        ("MLFLOW_EXPERIMENT_ID", "77", "77"),
    ],
)
def test_a_store_that_cannot_be_opened_is_exit_2(workspace, monkeypatch, capsys, variable, value, cause):
    monkeypatch.setenv(variable, value)
    assert cli.main(["models"]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("name", ["mlflow.db", "backup.db"])
def test_a_database_copied_without_its_artifacts_is_refused(workspace, monkeypatch, tmp_path, name):
    shutil.copy("mlflow.db", tmp_path / name)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / name}")
    with pytest.raises(UserError, match="is a copy of"):
        rashomon.train("recipe.yaml", seeds=1)
    assert not Path("mlruns").exists()


def test_a_database_may_keep_its_artifacts_in_another_folder(workspace, empty_store, monkeypatch, tmp_path):
    shutil.move("mlflow.db", tmp_path)
    shutil.copy(empty_store, "mlflow.db")  # An unrelated store now lies beside the artifacts.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    assert open_store().experiment_id == "0"


def test_stopping_while_a_store_is_created_leaves_no_half_made_one(workspace, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    Path("mlflow.db").unlink()
    monkeypatch.setattr(database_setup, "_upgrade_db", interrupt)
    with pytest.raises(KeyboardInterrupt):
        open_store()
    assert not Path("mlflow.db").exists()


@pytest.mark.parametrize("command", [rashomon.train, rashomon.sweep])
def test_unity_catalog_is_refused_before_training(workspace, monkeypatch, command):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "uc:http://127.0.0.1:1")
    with pytest.raises(UserError, match="Unity Catalog"):
        command("recipe.yaml", register="tone")
    assert workspace.runs() == []


@pytest.mark.slow
@pytest.mark.parametrize("has_store", [True, False])
def test_a_read_only_folder_gives_a_message(workspace, tmp_path, has_store):
    if not has_store:
        Path("mlflow.db").unlink()
    # Root may write anywhere, unless it gives that up.
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*as_a_user, sys.executable, "-m", "rashomon", "train", "recipe.yaml"]
    workspace.folder.chmod(0o555)
    try:
        errors = workspace.run(*command, status=2, env={"RASHOMON_STATE": str(tmp_path)}).stderr
    finally:
        workspace.folder.chmod(0o755)
    assert "is read-only. Work in a folder that you may write to" in errors
    assert "Traceback" not in errors


@pytest.mark.slow
def test_importing_the_store_leaves_the_callers_mlflow_logger_alone(workspace):
    program = """
import logging, mlflow
logging.getLogger("mlflow").setLevel(logging.DEBUG)
import rashomon.tracking.store
print(logging.getLevelName(logging.getLogger("mlflow").level))
"""
    assert workspace.run(sys.executable, "-c", program).stdout.strip() == "DEBUG"
