import shutil
from pathlib import Path

import pytest

import rashomon
from rashomon import cli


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
